#include "load/result/stats_read.h"

#include <math.h>

uint64_t buckets_read(struct json_reader *reader, const json_t *list, struct counts *buckets,
                      unsigned (*bucket_of)(uint64_t), uint64_t least_ns, uint64_t most_ns)
{
    uint64_t total = 0;
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *pair = json_array_get(list, i);
        unsigned bucket =
            bucket_of(reader_below(reader, json_array_get(pair, 0), READER_MOST, "buckets"));
        uint64_t count =
            reader_below(reader, json_array_get(pair, 1), READER_MOST - total, "buckets");
        reader_check(reader, bucket >= bucket_of(least_ns) && bucket <= bucket_of(most_ns),
                     "buckets");
        counts_add(buckets, bucket, count);
        total += count;
    }
    return total;
}

static void read_histogram(struct json_reader *reader, const json_t *histograms, const char *key,
                           struct histogram *histogram)
{
    const json_t *json = read_member(reader, histograms, key, JSON_OBJECT);
    reader_check(reader, read_count(reader, json, "digits") == HISTOGRAM_DIGITS, "digits");
    histogram->min_ns = read_count(reader, json, "min");
    histogram->max_ns = read_count(reader, json, "max");
    histogram->sum_ns = read_amount(reader, json, "sum");
    histogram->count =
        buckets_read(reader, read_member(reader, json, "buckets", JSON_ARRAY), &histogram->buckets,
                     histogram_bucket_of, histogram->min_ns, histogram->max_ns);
    reader_check(reader, histogram->min_ns <= histogram->max_ns, "min");
    reader_check(reader, histogram->sum_ns <= (double)histogram->count * (double)READER_MOST,
                 "sum");
}

static void read_timings(struct json_reader *reader, const json_t *histograms, enum subject subject,
                         struct op_stats *stats)
{
    for (enum timing timing = 0; timing < TIMING_COUNT; timing++) {
        const struct timing_info *info = timing_info(timing);
        if (info->subject != subject)
            continue;
        if (info->is_optional && !json_object_get(histograms, info->name))
            stats->unknown_timings |= 1U << timing;
        else
            read_histogram(reader, histograms, info->name, op_stats_histogram(stats, timing));
    }
}

static void read_latencies(struct json_reader *reader, const json_t *json, struct op_stats *stats)
{
    read_timings(reader, read_member(reader, json, "histograms_ns", JSON_OBJECT), OF_OPS, stats);
    reader_check(reader,
                 stats->response.count >= op_stats_sent(stats) &&
                     stats->response.count <= op_stats_sent(stats) + stats->unsent,
                 "histograms_ns");
    if (op_stats_knows(stats, TIMING_OK)) {
        reader_check(reader, stats->ok_response.count == stats->ok, "histograms_ns");
    } else if (stats->ok == 0 || stats->ok == stats->response.count) {
        if (stats->ok > 0)
            histogram_merge(&stats->ok_response, &stats->response);
        stats->unknown_timings &= ~(1U << TIMING_OK);
    }
}

/* A file has them only if some response had Cache-Status. */
static void read_by_cache(struct json_reader *reader, const json_t *op, struct op_stats *stats)
{
    const char *name = "cache_histograms_ns";
    if (!json_object_get(op, name))
        return;
    const json_t *histograms = read_member(reader, op, name, JSON_OBJECT);
    uint64_t count = 0;
    for (enum cache_outcome outcome = 0; outcome < CACHE_OUTCOME_COUNT; outcome++) {
        if (!json_object_get(histograms, cache_outcome_label(outcome)))
            continue;
        struct histogram *histogram = op_stats_by_cache(stats, outcome);
        read_histogram(reader, histograms, cache_outcome_label(outcome), histogram);
        count += histogram->count;
    }
    reader_check(reader, count <= stats->ok + stats->failed, name);
}

void stanzas_read(struct json_reader *reader, const json_t *json, struct op_stats *stats)
{
    read_timings(reader, json_object_get(json, "histograms_ns"), OF_STANZAS, stats);
    if (!op_stats_knows(stats, TIMING_STANZA))
        return;
    const json_t *counts = read_member(reader, json, "stanzas", JSON_OBJECT);
    stats->stanzas[STANZA_OK] = read_count(reader, counts, "ok");
    stats->stanzas[STANZA_FAILED] = read_count(reader, counts, "failed");
    stats->stanzas[STANZA_CUT_OFF] = read_count(reader, counts, "cut_off");
    reader_check(reader,
                 stats->stanza.count == stats->stanzas[STANZA_OK] + stats->stanzas[STANZA_FAILED],
                 "stanzas");
}

static double read_signed(struct json_reader *reader, const json_t *json, double most)
{
    double number = json_number_value(json);
    return reader_check(reader, json_is_number(json) && fabs(number) <= most, "measures") ? number
                                                                                          : 0;
}

static void read_measure(struct json_reader *reader, const json_t *json, const json_t *buckets,
                         struct value_histogram *values)
{
    /* The top of the last bucket lies beyond the greatest value. */
    const double most = 2 * VALUE_HISTOGRAM_MOST;
    for (size_t i = 0; i < json_array_size(buckets); i++) {
        const json_t *pair = json_array_get(buckets, i);
        value_histogram_add_bucket(values, read_signed(reader, json_array_get(pair, 0), most),
                                   reader_below(reader, json_array_get(pair, 1),
                                                READER_MOST - values->count, "measure_buckets"));
    }
    values->min = read_signed(reader, json_object_get(json, "min"), most);
    values->max = read_signed(reader, json_object_get(json, "max"), most);
    values->sum = read_signed(reader, json_object_get(json, "sum"), most * (double)values->count);
    reader_check(reader, values->count > 0 && values->count == read_count(reader, json, "count"),
                 "measure_buckets");
}

static void read_measures(struct json_reader *reader, const json_t *op, struct measures *measures)
{
    const json_t *buckets = json_object_get(op, "measure_buckets");
    json_t *all = json_object_get(op, "measures"), *json;
    const char *name;
    json_object_foreach(all, name, json)
        read_measure(reader, json, json_object_get(buckets, name), measures_get(measures, name));
}

static void read_attempts_per_op(struct json_reader *reader, const json_t *op,
                                 struct op_stats *stats)
{
    const char *name = "attempts_per_op", *key;
    json_t *json = read_member(reader, op, name, JSON_OBJECT), *value;
    json_object_foreach(json, key, value) {
        uint64_t count = 0;
        if (reader_check(reader, slice_to_number(slice_of(key), &count) && count < ATTEMPT_COUNTS,
                         name))
            stats->ops_by_attempts[count] += reader_below(reader, value, READER_MOST, name);
    }
}

static void read_statuses(struct json_reader *reader, const json_t *op, struct op_stats *stats)
{
    const char *key;
    unsigned status;
    json_t *statuses = read_member(reader, op, "status", JSON_OBJECT), *value;
    json_object_foreach(statuses, key, value)
        if (reader_check(reader, status_parse_name(slice_of(key), &status), "status"))
            counts_add(&stats->statuses, status,
                       reader_below(reader, value, READER_MOST, "status"));

    /* The other classes are those of causes. */
    json_t *errors = read_member(reader, op, "errors", JSON_OBJECT);
    json_object_foreach(errors, key, value)
        if (status_parse_class(slice_of(key), &status))
            counts_add(&stats->bad_statuses, status,
                       reader_below(reader, value, READER_MOST, "errors"));
        else
            reader_check(reader, !slice_starts_with(slice_of(key), SLICE("status_")), "errors");
}

static void read_causes(struct json_reader *reader, const json_t *json, struct op_stats *stats)
{
    const json_t *list = read_member(reader, json, "causes", JSON_ARRAY);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        enum error_kind cause = error_kind_named(read_text(reader, item, "cause"));
        op_stats_add_cause(stats, cause, read_count(reader, item, "count"),
                           json_string_value(json_object_get(item, "detail")));
    }
}

static void read_failure_kind(struct json_reader *reader, const json_t *json,
                              struct op_example *example)
{
    const char *cause = json_string_value(json_object_get(json, "cause"));
    struct slice class_name = slice_of(read_text(reader, json, "class"));
    unsigned status = 0;
    if (cause)
        example->cause = error_kind_named(cause);
    else if (reader_check(reader, status_parse_class(class_name, &status), "class"))
        example->status = status;
    example->check = json_string_value(json_object_get(json, "check"));
}

/* A file need not have them. */
static void read_examples(struct json_reader *reader, const json_t *list, struct examples *examples)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        struct op_example example = {.detail = read_text(reader, item, "detail"),
                                     .count = read_count(reader, item, "count")};
        if (json_object_get(item, "class"))
            read_failure_kind(reader, item, &example);
        examples_add(examples, &example);
    }
}

/* HTTP's is a number, and any other a name. */
static unsigned read_status(struct json_reader *reader, const json_t *json)
{
    unsigned status = 0;
    if (!json_is_string(json))
        return (unsigned)reader_below(reader, json, STATUS_GRPC, "status");
    bool is_known = status_parse_name(slice_of(json_string_value(json)), &status);
    return reader_check(reader, is_known, "status") ? status : 0;
}

static void read_slow_traces(struct json_reader *reader, const json_t *list,
                             struct slow_traces *traces)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        struct slow_trace trace = {.service_ns = read_milliseconds(reader, item, "service_ms"),
                                   .status = read_status(reader, json_object_get(item, "status")),
                                   .is_sampled = read_flag(reader, item, "sampled")};
        struct slice id = slice_of(read_text(reader, item, "trace_id"));
        if (reader_check(reader, trace_id_parse(id, &trace.id), "trace_id"))
            slow_traces_add(traces, &trace);
    }
}

static void read_ops(struct json_reader *reader, const json_t *json, struct op_stats *stats)
{
    const json_t *ops = read_member(reader, json, "ops", JSON_OBJECT);
    stats->ok = read_count(reader, ops, "ok");
    stats->failed = read_count(reader, ops, "failed");
    stats->skipped = read_count(reader, ops, "skipped");
    stats->cut_off = read_count(reader, ops, "cut_off");
    stats->unsent = read_count(reader, ops, "unsent");
}

static void read_attempts(struct json_reader *reader, const json_t *json, struct op_stats *stats)
{
    const json_t *attempts = read_member(reader, json, "attempts", JSON_OBJECT);
    stats->attempts_ok = read_count(reader, attempts, "ok");
    stats->attempts_failed = read_count(reader, attempts, "failed");
    read_attempts_per_op(reader, json, stats);
    read_statuses(reader, json, stats);
    read_causes(reader, json, stats);
}

static void read_traffic(struct json_reader *reader, const json_t *json, struct op_stats *stats)
{
    const json_t *bytes = read_member(reader, json, "bytes", JSON_OBJECT);
    const json_t *connections = read_member(reader, json, "connections", JSON_OBJECT);
    stats->bytes_sent = read_count(reader, bytes, "sent");
    stats->body_bytes_received = read_count(reader, bytes, "body_received");
    stats->connections_opened = read_count(reader, connections, "opened");
    stats->resent = read_count(reader, connections, "stale");
}

static void read_timing_row(struct json_reader *reader, const json_t *row,
                            struct server_timing *timing)
{
    const char *name = "server_timing_ns";
    uint64_t start_ns = reader_below(reader, json_array_get(row, 0), READER_MOST, name);
    struct timing_sums sums = {
        .count = (double)reader_below(reader, json_array_get(row, 1), READER_MOST, name),
        .response_ns = reader_amount(reader, json_array_get(row, 2), name),
    };
    for (unsigned i = 0; i < timing->name_count; i++)
        sums.parts_ns[i] = reader_amount(reader, json_array_get(row, 3 + i), name);
    if (reader_check(reader, (double)timing->responses + sums.count < (double)READER_MOST, name))
        server_timing_add(timing, coarse_bucket_of(start_ns), &sums);
}

static void read_timing(struct json_reader *reader, const json_t *op, struct server_timing *timing)
{
    const json_t *json = read_member(reader, op, "server_timing_ns", JSON_OBJECT);
    const json_t *names = read_member(reader, json, "names", JSON_ARRAY);
    const json_t *rows = read_member(reader, json, "buckets", JSON_ARRAY);
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        reader_check(reader, name && server_timing_name(timing, slice_of(name)) == (int)i, "names");
    }
    for (size_t i = 0; i < json_array_size(rows); i++)
        read_timing_row(reader, json_array_get(rows, i), timing);
}

void period_stats_read_frame(struct json_reader *reader, const json_t *json,
                             struct period_stats *figures)
{
    struct op_stats *stats = &figures->stats;
    const json_t *timeline = read_member(reader, json, "timeline_ns", JSON_OBJECT);
    figures->start_ns = read_count(reader, timeline, "start");
    figures->planned_ns = read_count(reader, timeline, "planned");
    if (json_object_get(timeline, "sending"))
        figures->sending_ns = read_count(reader, timeline, "sending");
    stats->last_due_ns = read_count(reader, timeline, "last_due");
    stats->last_sent_ns = read_count(reader, timeline, "last_sent");
    stats->last_ended_ns = read_count(reader, timeline, "last_ended");
    if (json_object_get(timeline, "last_streamed"))
        stats->last_streamed_ns = read_count(reader, timeline, "last_streamed");
    figures->target_rate =
        read_rate(reader, read_member(reader, json, "rate", JSON_OBJECT), "target");

    const json_t *ops = read_member(reader, json, "ops", JSON_OBJECT);
    reader_check(reader, read_count(reader, ops, "total") == op_stats_total(stats), "total");
    reader_check(reader, read_count(reader, ops, "ok") == stats->ok, "ok");
}

void per_op_stats_read(struct json_reader *reader, const json_t *json, struct period_stats *figures)
{
    read_ops(reader, json, &figures->stats);
    read_attempts(reader, json, &figures->stats);
    read_examples(reader, json_object_get(json, "failure_samples"), &figures->stats.failures);
    read_examples(reader, json_object_get(json, "skip_reasons"), &figures->stats.skip_reasons);
    read_slow_traces(reader, json_object_get(json, "slowest_traces"), &figures->stats.slowest);
    read_traffic(reader, json, &figures->stats);
    read_latencies(reader, json, &figures->stats);
    read_by_cache(reader, json, &figures->stats);
    read_measures(reader, json, &figures->stats.measures);
    read_timing(reader, json, &figures->stats.timing);
    period_stats_read_frame(reader, json, figures);
}
