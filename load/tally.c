#include "load/tally.h"

#include "base/clock.h"

static void note_allowed_streams(struct tally *tally, unsigned allowed)
{
    if (allowed > 0 && (tally->allowed_streams == 0 || allowed < tally->allowed_streams))
        tally->allowed_streams = allowed;
}

static void add_sent(struct tally *tally, const struct attempt *attempt, struct op_times times)
{
    tally->bytes_sent += attempt->bytes_sent;
    tally->body_bytes_received += attempt->body_bytes_received;
    tally->connections_opened += attempt->connections_opened;
    tally->resent += attempt->resends;
    tally->held += attempt->held;
    note_allowed_streams(tally, attempt->allowed_streams);
    tally->last_due_ns = MAX(tally->last_due_ns, times.due_ns);
    tally->last_sent_ns = MAX(tally->last_sent_ns, times.sent_ns);
    histogram_record(&tally->response, clock_between(times.due_ns, times.ended_ns));
}

static void add_cause(struct tally *tally, enum cause cause, uint64_t count, const char *detail)
{
    tally->causes[cause].count += count;
    if (!tally->causes[cause].detail)
        tally->causes[cause].detail = detail;
}

void tally_add_ended(struct tally *tally, const struct attempt *attempt, struct op_times times)
{
    add_sent(tally, attempt, times);
    if (attempt_is_ok(attempt))
        tally->ok++;
    else
        tally->failed++;
    if (attempt->cause == CAUSE_NONE)
        tally->statuses[MIN(attempt->status, STATUS_LIMIT - 1)]++;
    else
        add_cause(tally, attempt->cause, 1, attempt->detail);

    tally->last_ended_ns = times.ended_ns;
    histogram_record(&tally->wait, clock_between(times.due_ns, times.sent_ns));
    histogram_record(&tally->service, clock_between(times.sent_ns, times.ended_ns));
}

void tally_add_cut_off(struct tally *tally, const struct attempt *attempt, struct op_times times)
{
    add_sent(tally, attempt, times);
    tally->cut_off++;
}

void tally_add_unsent(struct tally *tally, struct backlog backlog, uint64_t now_ns)
{
    tally->unsent += backlog.count;
    histogram_record_spread(&tally->response, clock_between(backlog.last_due_ns, now_ns),
                            clock_between(backlog.first_due_ns, now_ns), backlog.count);
}

void tally_merge(struct tally *into, const struct tally *from)
{
    into->ok += from->ok;
    into->failed += from->failed;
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
        add_cause(into, cause, from->causes[cause].count, from->causes[cause].detail);
    for (unsigned status = 0; status < STATUS_LIMIT; status++)
        into->statuses[status] += from->statuses[status];
    histogram_merge(&into->response, &from->response);
    histogram_merge(&into->service, &from->service);
    histogram_merge(&into->wait, &from->wait);
}
