/* The waiting requests of one priority, with a queue for each tenant. It reads no clock and takes
 * no lock, and each call takes time logarithmic in the number of tenants that wait.
 *
 * The next slot goes to the tenant that holds the fewest, and among those to the one that has
 * lately held slots for the least time. That is max-min fairness in slot time: a tenant that asks
 * for less than an equal share gets all that it asks for, and the others split the rest.
 *
 * A tenant's first request counts against one tenant that all newcomers share. So a flood of
 * one-off tenants gets a single share, and having used nothing they are the first to be forgotten.
 */
#pragma once

#include "base/queue.h"
#include "server/overload/backlog.h"

enum { FAIR_QUEUE_TENANTS = 8192 };

enum tenant_order { TENANT_NEXT_SERVED, TENANT_NEXT_EVICTED, TENANT_ORDER_COUNT };

struct tenant {
    uint64_t id;
    struct queue waiters;
    struct backlog backlog;
    double usage; /* log2 of its decayed slot time in nanoseconds, plus the queue's `age` */
    unsigned slots;
    uint16_t heap_index[TENANT_ORDER_COUNT]; /* while it has waiters */
};

/* Must not be moved. */
struct fair_queue {
    struct tenant shared;
    struct tenant_table *table; /* NULL until a request has a tenant */
    unsigned waiting_tenants;
    double age; /* in half-lives of usage */
};

void fair_queue_init(struct fair_queue *queue);
void fair_queue_destroy(struct fair_queue *queue);

/* Whom a request counts against; call it once for each. `id` is a keyed hash, or 0 for no tenant.
 * The result lasts until the next call, and then for as long as it has waiters or slots. */
struct tenant *fair_queue_find(struct fair_queue *queue, uint64_t id);

void fair_queue_add(struct fair_queue *queue, struct tenant *tenant, struct queue_link *waiter,
                    uint64_t now_ns);
void fair_queue_remove(struct fair_queue *queue, struct tenant *tenant, struct queue_link *waiter);

/* The waiter that is first in that order, or NULL. It stays in the queue. */
struct queue_link *fair_queue_first(struct fair_queue *queue, enum tenant_order order,
                                    uint64_t now_ns);

void fair_queue_take_slot(struct fair_queue *queue, struct tenant *tenant);
void fair_queue_return_slot(struct fair_queue *queue, struct tenant *tenant, uint64_t held_ns);
