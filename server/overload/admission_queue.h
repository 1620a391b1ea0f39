/* Decides which requests go to an upstream now, which wait, and which are refused. It reads no
 * clock and takes no lock: concurrency_limit.h adds the lock and the waiting.
 *
 * A free slot goes to the highest priority that has a waiter, and fair_queue.h chooses the tenant.
 * A full queue evicts from the lowest priority, and there from the tenant with the most waiters.
 *
 * A tenant's queue is first in, first out while it can serve every request. Under lasting overload
 * the newest request goes first, since it has the most time left and the oldest would be served too
 * late. */
#pragma once

#include "config/route/route.h"
#include "server/overload/adaptive_limit.h"
#include "server/overload/fair_queue.h"

#include <stdint.h>

enum { PRIORITY_COUNT = PRIORITY_LOW + 1 };

struct admission_queue {
    unsigned fixed_limit; /* 0 for an adaptive limit */
    unsigned queue_limit;
    unsigned limit, in_flight;
    struct backlog backlog; /* of all priorities and tenants */
    struct fair_queue queues[PRIORITY_COUNT];
    unsigned queued[PRIORITY_COUNT];
    struct adaptive_limit adaptive;

    uint64_t mean_ns, quickest_ns[2]; /* of recent answers */
    uint64_t period_began_ns;
    unsigned answers;
};

/* Whom a request counts against. A copy is enough to give back its slot. */
struct admission_account {
    enum route_priority priority;
    struct tenant *tenant;
};

/* The caller supplies the storage, and sets `deadline_ns`, `tenant_id` and `account.priority`. */
struct admission_waiter {
    uint64_t deadline_ns; /* may be NEVER */
    uint64_t tenant_id;   /* 0 for none */
    struct admission_account account;
    enum { WAITER_WAITING, WAITER_ADMITTED, WAITER_REFUSED } state;
    uint64_t give_up_ns; /* when one that waits can no longer finish in time */
    uint64_t admitted_ns;
    uint32_t window_id;
    bool waited;
    struct queue_link link;
};

void admission_init(struct admission_queue *admission, unsigned fixed_limit, unsigned queue_limit);
void admission_destroy(struct admission_queue *admission);

/* Admits the request if there is room and the queue is empty. */
bool admission_try(struct admission_queue *admission, struct admission_waiter *waiter,
                   uint64_t now_ns);

/* Queues a request that admission_try has just turned down. Call admission_next afterwards. */
void admission_enqueue(struct admission_queue *admission, struct admission_waiter *waiter,
                       uint64_t now_ns);

/* Removes a request that is still waiting. */
void admission_withdraw(struct admission_queue *admission, struct admission_waiter *waiter,
                        uint64_t now_ns);

/* Call each once for every admitted request: the first with its outcome, and the second when it
 * gives up its place. Call admission_next afterwards. */
void admission_report(struct admission_queue *admission, const struct admission_waiter *waiter,
                      enum outcome_kind outcome, uint64_t now_ns);
void admission_leave(struct admission_queue *admission, struct admission_account account,
                     uint64_t held_ns);

/* How long an attempt counts against an adaptive limit, or NEVER. */
uint64_t admission_hold_limit(const struct admission_queue *admission);

/* Admits or refuses one waiter, and returns it. NULL if all must keep waiting. */
struct admission_waiter *admission_next(struct admission_queue *admission, uint64_t now_ns);
