#include "load/result/stats_json.h"

#include "load/util/json_build.h"

#include <stdio.h>

static const struct {
    const char *name;
    double percent;
} percentiles[] = {{"p50", 50}, {"p75", 75}, {"p90", 90}, {"p99", 99}, {"p99.9", 99.9}};

static json_t *latency_json(const struct histogram *histogram)
{
    json_t *json = json_object();
    json_put(json, "count", json_count(histogram->count));
    json_put(json, "min", json_milliseconds(histogram->min_ns));
    json_put(json, "mean", json_milliseconds(histogram_mean(histogram)));
    for (size_t i = 0; i < COUNT_OF(percentiles); i++)
        json_put(json, percentiles[i].name,
                 json_milliseconds(histogram_percentile(histogram, percentiles[i].percent)));
    json_put(json, "max", json_milliseconds(histogram->max_ns));
    return json;
}

json_t *buckets_to_json(const struct counts *buckets, uint64_t (*start_of)(unsigned))
{
    json_t *json = json_array();
    COUNTS_FOR_EACH(bucket, buckets)
        json_append(json,
                    json_pack("[oo]", json_count(start_of(bucket.key)), json_count(bucket.count)));
    return json;
}

static json_t *histogram_json(const struct histogram *histogram)
{
    return json_pack("{si so so sf so}", "digits", HISTOGRAM_DIGITS, "min",
                     json_count(histogram->min_ns), "max", json_count(histogram->max_ns), "sum",
                     histogram->sum_ns, "buckets",
                     buckets_to_json(&histogram->buckets, histogram_bucket_start));
}

static json_t *each_latency(const struct op_stats *stats, enum subject subjects,
                            json_t *(*render)(const struct histogram *))
{
    json_t *json = json_object();
    for (enum timing timing = 0; timing < TIMING_COUNT; timing++)
        if ((timing_info(timing)->subject & subjects) && op_stats_knows(stats, timing))
            json_put(json, timing_info(timing)->name, render(op_stats_histogram(stats, timing)));
    return json;
}

static void put_by_cache(json_t *object, const char *key, const struct op_stats *stats,
                         json_t *(*render)(const struct histogram *))
{
    if (!stats->by_cache)
        return;
    json_t *json = json_object();
    for (enum cache_outcome outcome = 0; outcome < CACHE_OUTCOME_COUNT; outcome++)
        if (stats->by_cache[outcome].count > 0)
            json_put(json, cache_outcome_label(outcome), render(&stats->by_cache[outcome]));
    json_put(object, key, json);
}

static json_t *measure_json(const struct value_histogram *values)
{
    json_t *json = json_pack("{so sf sf sf}", "count", json_count(values->count), "sum",
                             values->sum, "min", values->min, "mean", value_histogram_mean(values));
    for (size_t i = 0; i < COUNT_OF(percentiles); i++)
        json_put(json, percentiles[i].name,
                 json_real(value_histogram_percentile(values, percentiles[i].percent)));
    json_put(json, "max", json_real(values->max));
    return json;
}

static json_t *value_buckets_json(const struct value_histogram *values)
{
    json_t *json = json_array();
    COUNTS_FOR_EACH(bucket, &values->negative)
        json_append(json,
                    json_pack("[fo]", -value_bucket_top(bucket.key), json_count(bucket.count)));
    if (values->zeros > 0)
        json_append(json, json_pack("[fo]", 0.0, json_count(values->zeros)));
    COUNTS_FOR_EACH(bucket, &values->positive)
        json_append(json,
                    json_pack("[fo]", value_bucket_top(bucket.key), json_count(bucket.count)));
    return json;
}

static void put_measures(json_t *object, const char *key, const struct measures *measures,
                         json_t *(*render)(const struct value_histogram *))
{
    if (measures->count == 0)
        return;
    json_t *json = json_object();
    for (size_t i = 0; i < measures->count; i++)
        json_put(json, measures->items[i].name, render(&measures->items[i].values));
    json_put(object, key, json);
}

static json_t *stanzas_json(const struct op_stats *stats)
{
    return json_pack("{so so so so}", "total", json_count(op_stats_stanzas(stats)), "ok",
                     json_count(stats->stanzas[STANZA_OK]), "failed",
                     json_count(stats->stanzas[STANZA_FAILED]), "cut_off",
                     json_count(stats->stanzas[STANZA_CUT_OFF]));
}

static json_t *events_json(const struct period_stats *figures)
{
    const struct op_stats *stats = &figures->stats;
    return json_pack("{so so sf so}", "total", json_count(op_stats_events(stats)), "streams",
                     json_count(stats->first_event.count), "rate", period_stats_event_rate(figures),
                     "stream_rate", json_rate(op_stats_stream_rate(stats)));
}

static void add_count(json_t *counts, const char *key, uint64_t more)
{
    uint64_t so_far = (uint64_t)json_integer_value(json_object_get(counts, key));
    if (more > 0)
        json_put(counts, key, json_count(so_far + more));
}

static void add_numbered(json_t *counts, unsigned number, uint64_t count)
{
    char key[32];
    (void)snprintf(key, sizeof key, "%u", number);
    add_count(counts, key, count);
}

static json_t *statuses_json(const struct counts *statuses, struct status_text (*spell)(unsigned))
{
    json_t *json = json_object();
    COUNTS_FOR_EACH(status, statuses)
        add_count(json, spell(status.key).text, status.count);
    return json;
}

static json_t *attempts_per_op_json(const struct op_stats *stats)
{
    json_t *json = json_object();
    for (unsigned i = 0; i < ATTEMPT_COUNTS; i++)
        if (stats->ops_by_attempts[i] > 0)
            add_numbered(json, i, stats->ops_by_attempts[i]);
    return json;
}

static json_t *errors_json(const struct op_stats *stats)
{
    json_t *json = statuses_json(&stats->bad_statuses, status_class);
    for (enum error_kind cause = ERROR_KIND_NONE + 1; cause < ERROR_KIND_COUNT; cause++)
        add_count(json, error_kind_info(cause)->class_name, stats->causes[cause].count);
    return json;
}

static json_t *causes_json(const struct op_stats *stats)
{
    json_t *json = json_array();
    for (enum error_kind cause = ERROR_KIND_NONE + 1; cause < ERROR_KIND_COUNT; cause++)
        if (stats->causes[cause].count > 0)
            json_append(json, json_pack("{ss ss so ss so}", "cause", error_kind_info(cause)->name,
                                        "class", error_kind_info(cause)->class_name, "count",
                                        json_count(stats->causes[cause].count), "text",
                                        error_kind_info(cause)->meaning, "detail",
                                        json_text(stats->causes[cause].detail)));
    return json;
}

static json_t *failure_json(const struct op_example *example)
{
    const struct error_kind_info *info = error_kind_info(example->cause);
    return json_pack("{so so so so so}", "class",
                     example->cause ? json_text(info->class_name)
                                    : json_text(status_class(example->status).text),
                     "cause", json_text(info->name), "check", json_text(example->check), "detail",
                     json_text(example->detail), "count", json_count(example->count));
}

static json_t *skip_reason_json(const struct op_example *example)
{
    return json_pack("{so so}", "detail", json_text(example->detail), "count",
                     json_count(example->count));
}

static json_t *examples_json(const struct examples *examples,
                             json_t *(*render)(const struct op_example *))
{
    json_t *json = json_array();
    for (size_t i = 0; i < examples->count; i++)
        json_append(json, render(&examples->items[i]));
    return json;
}

static json_t *ops_json(const struct op_stats *stats)
{
    return json_pack("{so so so so so so}", "total", json_count(op_stats_total(stats)), "ok",
                     json_count(stats->ok), "failed", json_count(stats->failed), "skipped",
                     json_count(stats->skipped), "cut_off", json_count(stats->cut_off), "unsent",
                     json_count(stats->unsent));
}

static json_t *attempts_json(const struct op_stats *stats)
{
    return json_pack("{so so so}", "total", json_count(stats->attempts_ok + stats->attempts_failed),
                     "ok", json_count(stats->attempts_ok), "failed",
                     json_count(stats->attempts_failed));
}

static json_t *breakdown_json(const struct server_timing *timing, struct timing_sums mean)
{
    json_t *parts = json_object();
    for (unsigned i = 0; i < timing->name_count; i++)
        json_put(parts, timing->names[i], json_real(mean.parts_ns[i] / (double)MILLISECOND));
    return json_pack("{sf so}", "response_ms", mean.response_ns / (double)MILLISECOND, "parts_ms",
                     parts);
}

static json_t *server_timing_json(const struct op_stats *stats)
{
    const struct server_timing *timing = &stats->timing;
    if (timing->responses == 0)
        return json_null();
    return json_pack("{so so so}", "responses", json_count(timing->responses), "typical",
                     breakdown_json(timing, server_timing_typical(timing)), "slowest",
                     breakdown_json(timing, server_timing_slowest(timing, &stats->response)));
}

static json_t *timing_sums_json(const struct server_timing *timing)
{
    json_t *names = json_array(), *buckets = json_array();
    for (unsigned i = 0; i < timing->name_count; i++)
        json_append(names, json_string(timing->names[i]));
    for (unsigned at = 0; at < timing->bucket_count; at++) {
        const struct timing_sums *sums = &timing->buckets[at].sums;
        json_t *row = json_pack("[oof]", json_count(coarse_bucket_start(timing->buckets[at].index)),
                                json_count((uint64_t)sums->count), sums->response_ns);
        for (unsigned i = 0; i < timing->name_count; i++)
            json_append(row, json_real(sums->parts_ns[i]));
        json_append(buckets, row);
    }
    return json_pack("{so so}", "names", names, "buckets", buckets);
}

static json_t *timeline_json(const struct period_stats *figures)
{
    const struct op_stats *stats = &figures->stats;
    json_t *json = json_pack(
        "{so so so so so so}", "start", json_count(figures->start_ns), "planned",
        json_count(figures->planned_ns), "sending", json_count(period_stats_sending_time(figures)),
        "last_due", json_count(stats->last_due_ns), "last_sent", json_count(stats->last_sent_ns),
        "last_ended", json_count(stats->last_ended_ns));
    if (op_stats_events(stats) > 0)
        json_put(json, "last_streamed", json_count(stats->last_streamed_ns));
    return json;
}

void period_stats_put(json_t *object, const struct period_stats *figures, enum subject subjects)
{
    const struct op_stats *stats = &figures->stats;
    json_put(object, "start_s", json_seconds(figures->start_ns));
    json_put(object, "duration_s", json_seconds(period_stats_duration(figures)));
    json_put(object, "rate",
             json_pack("{so sf sf}", "target", json_rate(figures->target_rate), "sent",
                       period_stats_sent_rate(figures), "ok", period_stats_ok_rate(figures)));
    json_put(object, "ops", ops_json(stats));
    if ((subjects & OF_STANZAS) && op_stats_knows(stats, TIMING_STANZA))
        json_put(object, "stanzas", stanzas_json(stats));
    if (op_stats_has(stats, TIMING_FIRST_EVENT))
        json_put(object, "events", events_json(figures));
    json_put(object, "attempts", attempts_json(stats));
    json_put(object, "attempts_per_op", attempts_per_op_json(stats));
    json_put(object, "status", statuses_json(&stats->statuses, status_name));
    json_put(object, "errors", errors_json(stats));
    json_put(object, "causes", causes_json(stats));
    json_put(object, "bytes",
             json_pack("{so so}", "sent", json_count(stats->bytes_sent), "body_received",
                       json_count(stats->body_bytes_received)));
    json_put(object, "connections",
             json_pack("{so so}", "opened", json_count(stats->connections_opened), "stale",
                       json_count(stats->resent)));
    json_put(object, "latency_ms", each_latency(stats, subjects, latency_json));
    put_by_cache(object, "cache_latency_ms", stats, latency_json);
    put_measures(object, "measures", &stats->measures, measure_json);
    json_put(object, "server_timing", server_timing_json(stats));
    json_put(object, "timeline_ns", timeline_json(figures));
}

static json_t *slow_traces_json(const struct slow_traces *traces)
{
    json_t *list = json_array();
    for (size_t i = 0; i < traces->count; i++) {
        const struct slow_trace *trace = &traces->items[i];
        char digits[TRACE_ID_DIGITS];
        struct slice id = trace_id_format(trace->id, digits);
        json_append(list, json_pack("{ss% so so sb}", "trace_id", id.data, id.size, "service_ms",
                                    json_milliseconds(trace->service_ns), "status",
                                    status_is_http(trace->status)
                                        ? json_count(trace->status)
                                        : json_text(status_name(trace->status).text),
                                    "sampled", trace->is_sampled));
    }
    return list;
}

json_t *per_op_stats_to_json(const struct period_stats *figures)
{
    json_t *json = json_object();
    period_stats_put(json, figures, OF_OPS);
    json_put(json, "failure_samples", examples_json(&figures->stats.failures, failure_json));
    json_put(json, "skip_reasons", examples_json(&figures->stats.skip_reasons, skip_reason_json));
    if (figures->stats.slowest.count > 0)
        json_put(json, "slowest_traces", slow_traces_json(&figures->stats.slowest));
    json_put(json, "histograms_ns", each_latency(&figures->stats, OF_OPS, histogram_json));
    put_by_cache(json, "cache_histograms_ns", &figures->stats, histogram_json);
    put_measures(json, "measure_buckets", &figures->stats.measures, value_buckets_json);
    json_put(json, "server_timing_ns", timing_sums_json(&figures->stats.timing));
    return json;
}

void phase_stanzas_put(json_t *object, const struct phase_result *phase)
{
    if (!op_stats_knows(&phase->all.stats, TIMING_STANZA))
        return;
    json_t *by_journey = json_object();
    for (size_t i = 0; i < phase->journeys.count; i++) {
        const struct op_stats *stats = &phase->journeys.items[i].stats;
        json_put(by_journey, phase->journeys.items[i].name,
                 json_pack("{so so so}", "stanzas", stanzas_json(stats), "latency_ms",
                           each_latency(stats, OF_STANZAS, latency_json), "histograms_ns",
                           each_latency(stats, OF_STANZAS, histogram_json)));
    }
    json_put(object, "histograms_ns", each_latency(&phase->all.stats, OF_STANZAS, histogram_json));
    json_put(object, "by_journey", by_journey);
}
