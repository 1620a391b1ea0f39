#include "load/figures_json.h"

#include "load/json_build.h"

#include <stdio.h>

static json_t *latency_json(const struct histogram *histogram)
{
    static const struct {
        const char *name;
        double percent;
    } percentiles[] = {{"p50", 50}, {"p75", 75}, {"p90", 90}, {"p99", 99}, {"p99.9", 99.9}};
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

json_t *buckets_to_json(const uint64_t *buckets, unsigned count, uint64_t (*start_of)(unsigned))
{
    json_t *json = json_array();
    for (unsigned i = 0; i < count; i++)
        if (buckets[i] > 0)
            json_append(json, json_pack("[oo]", json_count(start_of(i)), json_count(buckets[i])));
    return json;
}

static json_t *histogram_json(const struct histogram *histogram)
{
    return json_pack(
        "{si so so sf so}", "digits", HISTOGRAM_DIGITS, "min", json_count(histogram->min_ns), "max",
        json_count(histogram->max_ns), "sum", histogram->sum_ns, "buckets",
        buckets_to_json(histogram->buckets, HISTOGRAM_BUCKETS, histogram_bucket_start));
}

static json_t *each_latency(const struct tally *tally, json_t *(*render)(const struct histogram *))
{
    return json_pack("{so so so}", "response", render(&tally->response), "service",
                     render(&tally->service), "wait", render(&tally->wait));
}

static void add_count(json_t *counts, const char *key, uint64_t more)
{
    uint64_t so_far = (uint64_t)json_integer_value(json_object_get(counts, key));
    if (more > 0)
        json_put(counts, key, json_count(so_far + more));
}

/* The counts that are not 0, each under its index. */
static json_t *numbered_json(const uint64_t *counts, unsigned limit, const char *prefix)
{
    json_t *json = json_object();
    for (unsigned i = 0; i < limit; i++) {
        char key[32];
        (void)snprintf(key, sizeof key, "%s%u", prefix, i);
        add_count(json, key, counts[i]);
    }
    return json;
}

static json_t *errors_json(const struct tally *tally)
{
    json_t *json = numbered_json(tally->bad_statuses, STATUS_LIMIT, "status_");
    for (enum cause cause = CAUSE_NONE + 1; cause < CAUSE_COUNT; cause++)
        add_count(json, cause_info(cause)->class_name, tally->causes[cause].count);
    return json;
}

static json_t *causes_json(const struct tally *tally)
{
    json_t *json = json_array();
    for (enum cause cause = CAUSE_NONE + 1; cause < CAUSE_COUNT; cause++)
        if (tally->causes[cause].count > 0)
            json_append(json, json_pack("{ss ss so ss so}", "cause", cause_info(cause)->name,
                                        "class", cause_info(cause)->class_name, "count",
                                        json_count(tally->causes[cause].count), "text",
                                        cause_info(cause)->meaning, "detail",
                                        json_text(tally->causes[cause].detail)));
    return json;
}

static json_t *ops_json(const struct tally *tally)
{
    return json_pack("{so so so so so so}", "total", json_count(tally_total(tally)), "ok",
                     json_count(tally->ok), "failed", json_count(tally->failed), "skipped",
                     json_count(tally->skipped), "cut_off", json_count(tally->cut_off), "unsent",
                     json_count(tally->unsent));
}

static json_t *attempts_json(const struct tally *tally)
{
    return json_pack("{so so so}", "total", json_count(tally->attempts_ok + tally->attempts_failed),
                     "ok", json_count(tally->attempts_ok), "failed",
                     json_count(tally->attempts_failed));
}

static json_t *breakdown_json(const struct server_timing *timing, struct timing_sums mean)
{
    json_t *parts = json_object();
    for (unsigned i = 0; i < timing->name_count; i++)
        json_put(parts, timing->names[i], json_real(mean.parts_ns[i] / (double)MILLISECOND));
    return json_pack("{sf so}", "response_ms", mean.response_ns / (double)MILLISECOND, "parts_ms",
                     parts);
}

static json_t *server_timing_json(const struct server_timing *timing)
{
    if (timing->responses == 0)
        return json_null();
    return json_pack("{so so so}", "responses", json_count(timing->responses), "typical",
                     breakdown_json(timing, server_timing_typical(timing)), "slowest",
                     breakdown_json(timing, server_timing_slowest(timing)));
}

static json_t *timing_sums_json(const struct server_timing *timing)
{
    json_t *names = json_array(), *buckets = json_array();
    for (unsigned i = 0; i < timing->name_count; i++)
        json_append(names, json_string(timing->names[i]));
    for (unsigned bucket = 0; bucket < COARSE_BUCKETS; bucket++) {
        const struct timing_sums *sums = &timing->buckets[bucket];
        if (sums->count == 0)
            continue;
        json_t *row = json_pack("[oof]", json_count(coarse_bucket_start(bucket)),
                                json_count((uint64_t)sums->count), sums->response_ns);
        for (unsigned i = 0; i < timing->name_count; i++)
            json_append(row, json_real(sums->parts_ns[i]));
        json_append(buckets, row);
    }
    return json_pack("{so so}", "names", names, "buckets", buckets);
}

static json_t *timeline_json(const struct figures *figures)
{
    const struct tally *tally = &figures->tally;
    return json_pack("{so so so so so}", "start", json_count(figures->start_ns), "planned",
                     json_count(figures->planned_ns), "last_due", json_count(tally->last_due_ns),
                     "last_sent", json_count(tally->last_sent_ns), "last_ended",
                     json_count(tally->last_ended_ns));
}

void figures_put(json_t *object, const struct figures *figures)
{
    const struct tally *tally = &figures->tally;
    json_put(object, "start_s", json_seconds(figures->start_ns));
    json_put(object, "duration_s", json_seconds(figures_duration(figures)));
    json_put(object, "rate",
             json_pack("{so sf sf}", "target", json_rate(figures->target_rate), "sent",
                       figures_sent_rate(figures), "ok", figures_ok_rate(figures)));
    json_put(object, "ops", ops_json(tally));
    json_put(object, "attempts", attempts_json(tally));
    json_put(object, "attempts_per_op", numbered_json(tally->ops_by_attempts, ATTEMPT_COUNTS, ""));
    json_put(object, "status", numbered_json(tally->statuses, STATUS_LIMIT, ""));
    json_put(object, "errors", errors_json(tally));
    json_put(object, "causes", causes_json(tally));
    json_put(object, "bytes",
             json_pack("{so so}", "sent", json_count(tally->bytes_sent), "body_received",
                       json_count(tally->body_bytes_received)));
    json_put(object, "connections",
             json_pack("{so so}", "opened", json_count(tally->connections_opened), "stale",
                       json_count(tally->resent)));
    json_put(object, "latency_ms", each_latency(tally, latency_json));
    json_put(object, "server_timing", server_timing_json(&tally->timing));
    json_put(object, "timeline_ns", timeline_json(figures));
}

json_t *op_figures_to_json(const struct figures *figures)
{
    json_t *json = json_object();
    figures_put(json, figures);
    json_put(json, "histograms_ns", each_latency(&figures->tally, histogram_json));
    json_put(json, "server_timing_ns", timing_sums_json(&figures->tally.timing));
    return json;
}
