/* Who may go to an upstream now, who waits, and who is turned away. Pure, as the limiter is: gate.h
 * adds the lock and the waiting.
 *
 * The queue is first in, first out while it serves everybody. Under lasting overload the newest go
 * first, since they have the most time left and the oldest would only be served too late. */
#pragma once

#include "base/queue.h"
#include "server/overload/adaptive_limit.h"

#include <stdint.h>

struct admission {
    unsigned fixed_limit; /* 0 for the limiter's */
    unsigned queue_limit;
    unsigned limit, in_flight, queued;
    struct queue queue;
    struct limiter limiter;

    uint64_t standing_since_ns; /* when the queue was last empty */
    uint64_t overloaded_until_ns;
    unsigned longest_queue; /* since then */
    double lost_share;
    uint64_t mean_ns, quickest_ns[2]; /* of recent answers */
    uint64_t period_began_ns;
    unsigned answers;
};

/* The caller supplies the storage, and sets `deadline_ns`. */
struct applicant {
    uint64_t deadline_ns; /* may be NEVER */
    enum { APPLICANT_WAITING, APPLICANT_ADMITTED, APPLICANT_REFUSED } state;
    uint64_t give_up_ns; /* when one that waits can no longer finish in time */
    uint64_t admitted_ns;
    uint32_t mark;
    bool waited;
    struct queue_link link;
};

void admission_init(struct admission *admission, unsigned fixed_limit, unsigned queue_limit);

/* Admits the applicant if there is room and nobody waits. */
bool admission_try(struct admission *admission, struct applicant *applicant, uint64_t now_ns);

/* Queues one for whom there was no room. Call admission_next afterwards. */
void admission_enqueue(struct admission *admission, struct applicant *applicant, uint64_t now_ns);

/* For one that is still waiting. */
void admission_withdraw(struct admission *admission, struct applicant *applicant, uint64_t now_ns);

/* For each that was admitted, once: how it fared, and then that it has left. Call admission_next
 * afterwards. */
void admission_report(struct admission *admission, const struct applicant *applicant,
                      enum outcome_kind outcome, uint64_t now_ns);
void admission_leave(struct admission *admission);

/* How long an attempt counts against an adaptive limit, or NEVER. */
uint64_t admission_tenure(const struct admission *admission);

/* The next waiter whose fate is decided, or NULL. */
struct applicant *admission_next(struct admission *admission, uint64_t now_ns);
