#include "server/overload/fair_queue.h"

#include <math.h>
#include <stdlib.h>

/* A tenant may be in any of this many neighbouring entries of the table. */
enum { WAYS = 8 };

/* Usage halves in this many requests for each tenant that waits. Counting requests and not seconds
 * suits any service time. A longer memory would let a tenant that starts late shut out the rest. */
enum { HALF_LIFE_TURNS = 32 };

struct tenant_table {
    struct tenant tenants[FAIR_QUEUE_TENANTS];
    /* Binary heaps of the tenants that have waiters, which may include the shared one. */
    struct tenant *heaps[TENANT_ORDER_COUNT][FAIR_QUEUE_TENANTS + 1];
};

void fair_queue_init(struct fair_queue *queue)
{
    *queue = (struct fair_queue){0};
    queue_init(&queue->shared.waiters);
}

void fair_queue_destroy(struct fair_queue *queue)
{
    free(queue->table);
}

static bool precedes(const struct tenant *one, const struct tenant *other, enum tenant_order order)
{
    if (order == TENANT_NEXT_SERVED)
        return one->slots != other->slots ? one->slots < other->slots : one->usage < other->usage;
    if (one->backlog.length != other->backlog.length)
        return one->backlog.length > other->backlog.length;
    return precedes(other, one, TENANT_NEXT_SERVED);
}

static void put(struct tenant **heap, enum tenant_order order, unsigned at, struct tenant *tenant)
{
    heap[at] = tenant;
    tenant->heap_index[order] = (uint16_t)at;
}

/* Moves `tenant` from the vacant index `at`, up or down, to where it belongs. */
static void sift(struct fair_queue *queue, enum tenant_order order, unsigned at,
                 struct tenant *tenant)
{
    struct tenant **heap = queue->table->heaps[order];
    for (; at > 0 && precedes(tenant, heap[(at - 1) / 2], order); at = (at - 1) / 2)
        put(heap, order, at, heap[(at - 1) / 2]);
    for (unsigned child; (child = 2 * at + 1) < queue->waiting_tenants; at = child) {
        if (child + 1 < queue->waiting_tenants && precedes(heap[child + 1], heap[child], order))
            child++;
        if (!precedes(heap[child], tenant, order))
            break;
        put(heap, order, at, heap[child]);
    }
    put(heap, order, at, tenant);
}

static void reorder(struct fair_queue *queue, struct tenant *tenant)
{
    if (!queue->table || tenant->backlog.length == 0)
        return;
    for (enum tenant_order order = 0; order < TENANT_ORDER_COUNT; order++)
        sift(queue, order, tenant->heap_index[order], tenant);
}

static bool create_table(struct fair_queue *queue)
{
    queue->table = calloc(1, sizeof *queue->table);
    reorder(queue, &queue->shared);
    return queue->table;
}

struct tenant *fair_queue_find(struct fair_queue *queue, uint64_t id)
{
    if (id == 0 || (!queue->table && !create_table(queue)))
        return &queue->shared;
    struct tenant *set = &queue->table->tenants[id % (FAIR_QUEUE_TENANTS / WAYS) * WAYS];
    struct tenant *idlest = NULL;
    for (struct tenant *tenant = set; tenant < set + WAYS; tenant++) {
        if (tenant->id == id)
            return tenant;
        bool is_idle = tenant->slots == 0 && tenant->backlog.length == 0;
        if (is_idle && (!idlest || tenant->usage < idlest->usage))
            idlest = tenant;
    }
    if (idlest) {
        /* One nanosecond: more than a vacant entry has, or a tenant that left long ago. */
        *idlest = (struct tenant){.id = id, .usage = nextafter(queue->age, INFINITY)};
        queue_init(&idlest->waiters);
    }
    return &queue->shared;
}

void fair_queue_add(struct fair_queue *queue, struct tenant *tenant, struct queue_link *waiter,
                    uint64_t now_ns)
{
    if (tenant->backlog.length == 0) {
        for (enum tenant_order order = 0; order < TENANT_ORDER_COUNT; order++)
            tenant->heap_index[order] = (uint16_t)queue->waiting_tenants;
        queue->waiting_tenants++;
    }
    queue_append(&tenant->waiters, waiter);
    backlog_grow(&tenant->backlog, now_ns);
    reorder(queue, tenant);
}

void fair_queue_remove(struct fair_queue *queue, struct tenant *tenant, struct queue_link *waiter)
{
    queue_remove(waiter);
    if (--tenant->backlog.length > 0) {
        reorder(queue, tenant);
        return;
    }
    queue->waiting_tenants--;
    for (enum tenant_order order = 0; queue->table && order < TENANT_ORDER_COUNT; order++) {
        struct tenant *last = queue->table->heaps[order][queue->waiting_tenants];
        if (last != tenant)
            sift(queue, order, tenant->heap_index[order], last);
    }
}

struct queue_link *fair_queue_first(struct fair_queue *queue, enum tenant_order order,
                                    uint64_t now_ns)
{
    if (queue->waiting_tenants == 0)
        return NULL;
    struct tenant *tenant = queue->table ? queue->table->heaps[order][0] : &queue->shared;

    /* The waiter to evict is the one that would be served last. */
    bool serves_newest = backlog_is_overloaded(&tenant->backlog, now_ns);
    return serves_newest == (order == TENANT_NEXT_SERVED) ? queue_last(&tenant->waiters)
                                                          : queue_first(&tenant->waiters);
}

void fair_queue_take_slot(struct fair_queue *queue, struct tenant *tenant)
{
    tenant->slots++;
    reorder(queue, tenant);
}

void fair_queue_return_slot(struct fair_queue *queue, struct tenant *tenant, uint64_t held_ns)
{
    tenant->slots--;
    if (!queue->table)
        return;
    /* Ageing decays every tenant's usage at once, and leaves their order as it is. */
    queue->age += 1.0 / (HALF_LIFE_TURNS * MAX(queue->waiting_tenants, 2U));
    tenant->usage = queue->age + log2(exp2(tenant->usage - queue->age) + (double)held_ns + 1);
    reorder(queue, tenant);
}
