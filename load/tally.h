/* What became of some ops. Each worker has a tally for each op of each phase, which only it
 * touches; they are merged when the run is over. Zeroes are an empty tally. */
#pragma once

#include "load/attempt.h"
#include "load/histogram.h"

enum { STATUS_LIMIT = 1000 };

struct tally {
    uint64_t ok, failed, cut_off, unsent; /* every op is in exactly one */
    uint64_t bytes_sent, body_bytes_received;
    uint64_t connections_opened, resent;
    uint64_t held;                                     /* ops that waited for a stream */
    unsigned allowed_streams;                          /* the fewest that a server allowed, or 0 */
    uint64_t last_due_ns, last_sent_ns, last_ended_ns; /* of ops that were sent */
    struct {
        uint64_t count;
        const char *detail; /* the first that was given, or NULL */
    } causes[CAUSE_COUNT];
    uint64_t statuses[STATUS_LIMIT]; /* of whole responses */
    struct histogram response, service, wait;
};

struct op_times {
    uint64_t due_ns, sent_ns, ended_ns;
};

void tally_add_ended(struct tally *tally, const struct attempt *attempt, struct op_times times);
void tally_add_cut_off(struct tally *tally, const struct attempt *attempt, struct op_times times);
void tally_add_unsent(struct tally *tally, struct backlog backlog, uint64_t now_ns);

void tally_merge(struct tally *into, const struct tally *from);

static inline uint64_t tally_sent(const struct tally *tally)
{
    return tally->ok + tally->failed + tally->cut_off;
}

static inline uint64_t tally_total(const struct tally *tally)
{
    return tally_sent(tally) + tally->unsent;
}
