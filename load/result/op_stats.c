#include "load/result/op_stats.h"

#include "base/clock.h"
#include "base/memory.h"
#include "metrics/metric.h"

#define AT(member) offsetof(struct op_stats, member)

static const struct timing_info timings[TIMING_COUNT] = {
    [TIMING_RESPONSE] = {"response", OF_OPS, AT(response), .is_optional = false},
    [TIMING_SERVICE] = {"service", OF_OPS, AT(service), .is_optional = false},
    [TIMING_WAIT] = {"wait", OF_OPS, AT(wait), .is_optional = false},
    [TIMING_OK] = {"ok", OF_OPS, AT(ok_response), .is_optional = true},
    [TIMING_CONNECT] = {"connect", OF_OPS, AT(connect), .is_optional = true},
    [TIMING_TLS] = {"tls", OF_OPS, AT(tls), .is_optional = true},
    [TIMING_FIRST_BYTE] = {"first_byte", OF_OPS, AT(first_byte), .is_optional = true},
    [TIMING_FIRST_EVENT] = {"first_event", OF_OPS, AT(first_event), .is_optional = true},
    [TIMING_EVENT_GAP] = {"event_gap", OF_OPS, AT(event_gap), .is_optional = true},
    [TIMING_STANZA] = {"stanza", OF_STANZAS, AT(stanza), .is_optional = true},
};

const struct timing_info *timing_info(enum timing timing)
{
    return &timings[timing];
}

void op_stats_release(struct op_stats *stats)
{
    for (enum error_kind cause = 0; cause < ERROR_KIND_COUNT; cause++)
        free(stats->causes[cause].detail);
    counts_release(&stats->statuses);
    counts_release(&stats->bad_statuses);
    examples_release(&stats->failures);
    examples_release(&stats->skip_reasons);
    slow_traces_release(&stats->slowest);
    for (enum timing timing = 0; timing < TIMING_COUNT; timing++)
        histogram_release(op_stats_histogram(stats, timing));
    measures_release(&stats->measures);
    server_timing_release(&stats->timing);
    for (enum cache_outcome outcome = 0; stats->by_cache && outcome < CACHE_OUTCOME_COUNT;
         outcome++)
        histogram_release(&stats->by_cache[outcome]);
    free(stats->by_cache);
    free(stats->trend);
}

static void note_allowed_streams(struct op_stats *stats, unsigned allowed)
{
    if (allowed > 0 && (stats->allowed_streams == 0 || allowed < stats->allowed_streams))
        stats->allowed_streams = allowed;
}

void op_stats_add_traffic(struct op_stats *stats, const struct sample *sample)
{
    stats->bytes_sent += sample->bytes_sent;
    stats->body_bytes_received += sample->body_bytes_received;
    stats->connections_opened += sample->connections_opened;
    stats->resent += sample->resends;
    stats->held += sample->waited_for_stream;
    note_allowed_streams(stats, sample->allowed_streams);
    if (sample->connect_ns > 0)
        histogram_record(&stats->connect, sample->connect_ns);
    if (sample->tls_ns > 0)
        histogram_record(&stats->tls, sample->tls_ns);
    if (sample->first_byte_ns > 0)
        histogram_record(&stats->first_byte, sample->first_byte_ns);
}

void op_stats_add_cause(struct op_stats *stats, enum error_kind cause, uint64_t count,
                        const char *detail)
{
    stats->causes[cause].count += count;
    if (detail && !stats->causes[cause].detail)
        stats->causes[cause].detail = must(strdup(detail));
}

static void add_failure(struct op_stats *stats, const struct sample *sample)
{
    struct op_example example = {sample->cause, .check = sample->check, .detail = sample->detail,
                                 .count = 1};
    if (sample->cause == ERROR_KIND_NONE) {
        example.status = sample->status;
        counts_add(&stats->bad_statuses, sample->status, 1);
    } else {
        op_stats_add_cause(stats, sample->cause, 1, sample->detail);
    }
    if (example.detail)
        examples_add(&stats->failures, &example);
}

void op_stats_add_attempt(struct op_stats *stats, const struct sample *sample)
{
    if (sample->is_complete && sample->status)
        counts_add(&stats->statuses, sample->status, 1);
    for (unsigned i = 0; i < sample->measurement_count; i++)
        value_histogram_record(measures_get(&stats->measures, sample->measurements[i].name),
                               sample->measurements[i].value);
    if (LIKELY(sample_is_ok(sample))) {
        stats->attempts_ok++;
        return;
    }
    stats->attempts_failed++;
    if (!sample->is_ignored)
        add_failure(stats, sample);
}

static void export_event(struct event_metrics *metrics, bool is_first, uint64_t waited_ns)
{
    if (!metrics->first_event) {
        metrics->first_event = METRIC_OPEN(METRIC_LOAD_FIRST_EVENT, metrics->phase, metrics->op);
        metrics->event_gap = METRIC_OPEN(METRIC_LOAD_EVENT_GAP, metrics->phase, metrics->op);
    }
    metric_observe(is_first ? metrics->first_event : metrics->event_gap, waited_ns);
}

void op_stats_add_event(struct op_stats *stats, struct sample *sample, uint64_t at_ns)
{
    bool is_first = sample->event_count++ == 0;
    uint64_t waited_ns = clock_between(sample->last_event_ns, at_ns);
    histogram_record(is_first ? &stats->first_event : &stats->event_gap, waited_ns);
    if (UNLIKELY(stats->event_metrics))
        export_event(stats->event_metrics, is_first, waited_ns);
    if (is_first)
        sample->first_event_ns = at_ns;
    sample->last_event_ns = at_ns;
}

void op_stats_add_op(struct op_stats *stats, enum op_result result, struct op_times times,
                     unsigned attempts)
{
    if (result == OP_SKIPPED) {
        stats->skipped++;
        return;
    }
    uint64_t response_ns = clock_between(times.due_ns, times.ended_ns);
    histogram_record(&stats->response, response_ns);
    if (result == OP_UNSENT) {
        stats->unsent++;
        return;
    }
    stats->last_due_ns = MAX(stats->last_due_ns, times.due_ns);
    stats->last_sent_ns = MAX(stats->last_sent_ns, times.sent_ns);
    if (UNLIKELY(stats->first_event.count > 0))
        stats->last_streamed_ns = times.ended_ns;
    if (result == OP_CUT_OFF) {
        stats->cut_off++;
        return;
    }
    *(result == OP_OK ? &stats->ok : &stats->failed) += 1;
    if (result == OP_OK)
        histogram_record(&stats->ok_response, response_ns);
    stats->ops_by_attempts[MIN(attempts, ATTEMPT_COUNTS - 1)]++;
    stats->last_ended_ns = times.ended_ns;
    histogram_record(&stats->wait, clock_between(times.due_ns, times.sent_ns));
    histogram_record(&stats->service, clock_between(times.sent_ns, times.ended_ns));
}

void op_stats_add_unsent(struct op_stats *stats, struct backlog backlog, uint64_t now_ns)
{
    stats->unsent += backlog.count;
    histogram_record_spread(&stats->response, clock_between(backlog.last_due_ns, now_ns),
                            clock_between(backlog.first_due_ns, now_ns), backlog.count);
}

void op_stats_add_stanza(struct op_stats *stats, enum stanza_result result, uint64_t duration_ns)
{
    stats->stanzas[result]++;
    if (result != STANZA_CUT_OFF)
        histogram_record(&stats->stanza, duration_ns);
}

struct trend *op_stats_trend(struct op_stats *stats)
{
    if (!stats->trend)
        stats->trend = must(calloc(1, sizeof *stats->trend));
    return stats->trend;
}

struct histogram *op_stats_by_cache(struct op_stats *stats, enum cache_outcome outcome)
{
    if (!stats->by_cache)
        stats->by_cache = must(calloc(CACHE_OUTCOME_COUNT, sizeof *stats->by_cache));
    return &stats->by_cache[outcome];
}

void op_stats_merge(struct op_stats *into, const struct op_stats *from)
{
    into->ok += from->ok;
    into->failed += from->failed;
    into->skipped += from->skipped;
    into->attempts_ok += from->attempts_ok;
    into->attempts_failed += from->attempts_failed;
    for (unsigned i = 0; i < ATTEMPT_COUNTS; i++)
        into->ops_by_attempts[i] += from->ops_by_attempts[i];
    into->cut_off += from->cut_off;
    into->unsent += from->unsent;
    into->bytes_sent += from->bytes_sent;
    into->body_bytes_received += from->body_bytes_received;
    into->connections_opened += from->connections_opened;
    into->resent += from->resent;
    into->held += from->held;
    note_allowed_streams(into, from->allowed_streams);
    into->last_due_ns = MAX(into->last_due_ns, from->last_due_ns);
    into->last_sent_ns = MAX(into->last_sent_ns, from->last_sent_ns);
    into->last_ended_ns = MAX(into->last_ended_ns, from->last_ended_ns);
    into->last_streamed_ns = MAX(into->last_streamed_ns, from->last_streamed_ns);
    for (enum error_kind cause = 0; cause < ERROR_KIND_COUNT; cause++)
        op_stats_add_cause(into, cause, from->causes[cause].count, from->causes[cause].detail);
    counts_merge(&into->statuses, &from->statuses);
    counts_merge(&into->bad_statuses, &from->bad_statuses);
    examples_merge(&into->failures, &from->failures);
    examples_merge(&into->skip_reasons, &from->skip_reasons);
    slow_traces_merge(&into->slowest, &from->slowest);
    for (enum timing timing = 0; timing < TIMING_COUNT; timing++)
        histogram_merge(op_stats_histogram(into, timing), op_stats_histogram(from, timing));
    into->unknown_timings |= from->unknown_timings;
    for (enum stanza_result result = 0; result < STANZA_RESULT_COUNT; result++)
        into->stanzas[result] += from->stanzas[result];
    measures_merge(&into->measures, &from->measures);
    server_timing_merge(&into->timing, &from->timing);
    for (enum cache_outcome outcome = 0; from->by_cache && outcome < CACHE_OUTCOME_COUNT; outcome++)
        histogram_merge(op_stats_by_cache(into, outcome), &from->by_cache[outcome]);
    into->skipped_by_if += from->skipped_by_if;
    into->eventless_streams += from->eventless_streams;
    into->passed_over += from->passed_over;
    into->last_stanza = MAX(into->last_stanza, from->last_stanza);
    if (from->trend)
        trend_merge(op_stats_trend(into), from->trend);
}
