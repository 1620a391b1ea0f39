#include "load/result/op_stats.h"

#include "base/clock.h"
#include "base/memory.h"

void tally_release(struct tally *tally)
{
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
        free(tally->causes[cause].detail);
    counts_release(&tally->statuses);
    counts_release(&tally->bad_statuses);
    samples_release(&tally->failures);
    samples_release(&tally->skip_reasons);
    histogram_release(&tally->response);
    histogram_release(&tally->service);
    histogram_release(&tally->wait);
    histogram_release(&tally->ok_response);
    server_timing_release(&tally->timing);
    free(tally->trend);
}

static void note_allowed_streams(struct tally *tally, unsigned allowed)
{
    if (allowed > 0 && (tally->allowed_streams == 0 || allowed < tally->allowed_streams))
        tally->allowed_streams = allowed;
}

void tally_add_traffic(struct tally *tally, const struct attempt *attempt)
{
    tally->bytes_sent += attempt->bytes_sent;
    tally->body_bytes_received += attempt->body_bytes_received;
    tally->connections_opened += attempt->connections_opened;
    tally->resent += attempt->resends;
    tally->held += attempt->held;
    note_allowed_streams(tally, attempt->allowed_streams);
}

void tally_add_cause(struct tally *tally, enum cause cause, uint64_t count, const char *detail)
{
    tally->causes[cause].count += count;
    if (detail && !tally->causes[cause].detail)
        tally->causes[cause].detail = must(strdup(detail));
}

static void add_failure(struct tally *tally, const struct attempt *attempt)
{
    struct op_sample sample = {attempt->cause, .check = attempt->check, .detail = attempt->detail,
                               .count = 1};
    if (attempt->cause == CAUSE_NONE) {
        sample.status = attempt->status;
        counts_add(&tally->bad_statuses, attempt->status, 1);
    } else {
        tally_add_cause(tally, attempt->cause, 1, attempt->detail);
    }
    if (sample.detail)
        samples_add(&tally->failures, &sample);
}

void tally_add_attempt(struct tally *tally, const struct attempt *attempt)
{
    if (attempt->is_whole)
        counts_add(&tally->statuses, attempt->status, 1);
    if (LIKELY(attempt_is_ok(attempt))) {
        tally->attempts_ok++;
        return;
    }
    tally->attempts_failed++;
    if (!attempt->ignored)
        add_failure(tally, attempt);
}

void tally_add_server_timing(struct tally *tally, const struct http_fields *fields,
                             uint64_t response_ns)
{
    struct timing_sums response = {.response_ns = (double)response_ns};
    for (uint32_t i = 0; i < fields->count; i++)
        if (fields->items[i].known == HTTP_SERVER_TIMING)
            server_timing_parse(&tally->timing, fields->items[i].value, &response);
    if (response.count > 0)
        server_timing_add(&tally->timing, coarse_bucket_of(response_ns), &response);
}

void tally_add_op(struct tally *tally, enum op_result result, struct op_times times,
                  unsigned attempts)
{
    if (result == OP_SKIPPED) {
        tally->skipped++;
        return;
    }
    uint64_t response_ns = clock_between(times.due_ns, times.ended_ns);
    histogram_record(&tally->response, response_ns);
    if (result == OP_UNSENT) {
        tally->unsent++;
        return;
    }
    tally->last_due_ns = MAX(tally->last_due_ns, times.due_ns);
    tally->last_sent_ns = MAX(tally->last_sent_ns, times.sent_ns);
    if (result == OP_CUT_OFF) {
        tally->cut_off++;
        return;
    }
    *(result == OP_OK ? &tally->ok : &tally->failed) += 1;
    if (result == OP_OK)
        histogram_record(&tally->ok_response, response_ns);
    tally->ops_by_attempts[MIN(attempts, ATTEMPT_COUNTS - 1)]++;
    tally->last_ended_ns = times.ended_ns;
    histogram_record(&tally->wait, clock_between(times.due_ns, times.sent_ns));
    histogram_record(&tally->service, clock_between(times.sent_ns, times.ended_ns));
}

void tally_add_unsent(struct tally *tally, struct backlog backlog, uint64_t now_ns)
{
    tally->unsent += backlog.count;
    histogram_record_spread(&tally->response, clock_between(backlog.last_due_ns, now_ns),
                            clock_between(backlog.first_due_ns, now_ns), backlog.count);
}

struct trend *tally_trend(struct tally *tally)
{
    if (!tally->trend)
        tally->trend = must(calloc(1, sizeof *tally->trend));
    return tally->trend;
}

void tally_merge(struct tally *into, const struct tally *from)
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
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
        tally_add_cause(into, cause, from->causes[cause].count, from->causes[cause].detail);
    counts_merge(&into->statuses, &from->statuses);
    counts_merge(&into->bad_statuses, &from->bad_statuses);
    samples_merge(&into->failures, &from->failures);
    samples_merge(&into->skip_reasons, &from->skip_reasons);
    histogram_merge(&into->response, &from->response);
    histogram_merge(&into->service, &from->service);
    histogram_merge(&into->wait, &from->wait);
    histogram_merge(&into->ok_response, &from->ok_response);
    server_timing_merge(&into->timing, &from->timing);
    into->skipped_by_if += from->skipped_by_if;
    into->last_stanza = MAX(into->last_stanza, from->last_stanza);
    if (from->trend)
        trend_merge(tally_trend(into), from->trend);
}
