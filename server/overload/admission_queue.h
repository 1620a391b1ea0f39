/* Who may go to an upstream now, who waits, and who is turned away. Pure, as the limiter is: gate.h
 * adds the lock and the waiting.
 *
 * The queue is first in, first out while it serves everybody. Under lasting overload the newest go
 * first, since they have the most time left and the oldest would only be served too late. */
#pragma once

#include "base/queue.h"
#include "server/overload/adaptive_limit.h"

#include <stdint.h>

struct admission_queue {
    unsigned fixed_limit; /* 0 for the limiter's */
    unsigned queue_limit;
    unsigned limit, in_flight, queued;
    struct queue queue;
    struct adaptive_limit limiter;

    uint64_t standing_since_ns; /* when the queue was last empty */
    uint64_t overloaded_until_ns;
    unsigned longest_queue; /* since then */
    double lost_share;
    uint64_t mean_ns, quickest_ns[2]; /* of recent answers */
    uint64_t period_began_ns;
    unsigned answers;
};

/* The caller supplies the storage, and sets `deadline_ns`. */
struct admission_waiter {
    uint64_t deadline_ns; /* may be NEVER */
    enum { WAITER_WAITING, WAITER_ADMITTED, WAITER_REFUSED } state;
    uint64_t give_up_ns; /* when one that waits can no longer finish in time */
    uint64_t admitted_ns;
    uint32_t mark;
    bool waited;
    struct queue_link link;
};

void admission_init(struct admission_queue *admission, unsigned fixed_limit, unsigned queue_limit);

/* Admits the applicant if there is room and nobody waits. */
bool admission_try(struct admission_queue *admission, struct admission_waiter *waiter,
                   uint64_t now_ns);

/* Queues one for whom there was no room. Call admission_next afterwards. */
void admission_enqueue(struct admission_queue *admission, struct admission_waiter *waiter,
                       uint64_t now_ns);

/* For one that is still waiting. */
void admission_withdraw(struct admission_queue *admission, struct admission_waiter *waiter,
                        uint64_t now_ns);

/* For each that was admitted, once: how it fared, and then that it has left. Call admission_next
 * afterwards. */
void admission_report(struct admission_queue *admission, const struct admission_waiter *waiter,
                      enum outcome_kind outcome, uint64_t now_ns);
void admission_leave(struct admission_queue *admission);

/* How long an attempt counts against an adaptive limit, or NEVER. */
uint64_t admission_hold_limit(const struct admission_queue *admission);

/* The next waiter whose fate is decided, or NULL. */
struct admission_waiter *admission_next(struct admission_queue *admission, uint64_t now_ns);
