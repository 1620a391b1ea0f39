/* What became of some ops. Each worker has a tally for each op of each phase, which only it
 * touches; merging reads only what is in use. Zeroes are an empty tally. */
#pragma once

#include "load/attempt.h"
#include "load/histogram.h"
#include "load/server_timing.h"
#include "metrics/catalog.h"

/* The last counts that many and more. */
enum { ATTEMPT_COUNTS = 17 };

struct tally {
    uint64_t ok, failed, skipped, cut_off, unsent; /* every op is in exactly one */
    uint64_t attempts_ok, attempts_failed;
    uint64_t ops_by_attempts[ATTEMPT_COUNTS];
    uint64_t bytes_sent, body_bytes_received;
    uint64_t connections_opened, resent;
    uint64_t held;                                     /* ops that waited for a stream */
    unsigned allowed_streams;                          /* the fewest that a server allowed, or 0 */
    uint64_t last_due_ns, last_sent_ns, last_ended_ns; /* of ops that were sent */
    struct {
        uint64_t count;
        const char *detail; /* the first that was given, or NULL */
    } causes[CAUSE_COUNT];
    uint64_t statuses[STATUS_LIMIT];     /* of whole responses */
    uint64_t bad_statuses[STATUS_LIMIT]; /* those of them that count as errors */
    struct histogram response, service, wait;
    struct server_timing timing;
};

struct op_times {
    uint64_t due_ns, sent_ns, ended_ns;
};

/* For every attempt; and then for one that has ended, and so was not cut off. */
void tally_add_traffic(struct tally *tally, const struct attempt *attempt);
void tally_add_attempt(struct tally *tally, const struct attempt *attempt);

/* The Server-Timing fields of a response that has taken so long since it was due. */
void tally_add_server_timing(struct tally *tally, const struct http_fields *fields,
                             uint64_t response_ns);

void tally_add_op(struct tally *tally, enum op_result result, struct op_times times,
                  unsigned attempts);
void tally_add_unsent(struct tally *tally, struct backlog backlog, uint64_t now_ns);

void tally_merge(struct tally *into, const struct tally *from);

static inline uint64_t tally_sent(const struct tally *tally)
{
    return tally->ok + tally->failed + tally->cut_off;
}

static inline uint64_t tally_total(const struct tally *tally)
{
    return tally_sent(tally) + tally->unsent + tally->skipped;
}

/* The share of the ops that were neither ok nor skipped, among those not skipped. */
static inline double tally_error_rate(const struct tally *tally)
{
    uint64_t judged = tally_total(tally) - tally->skipped;
    return judged ? (double)(judged - tally->ok) / (double)judged : 0;
}
