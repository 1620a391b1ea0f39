#include "sched/primitives/runqueue.h"

#include <assert.h>

void runqueue_push(struct runqueue *queue, struct strand *strand)
{
    assert(runqueue_size(queue) < RUNQUEUE_SIZE);
    uint32_t tail = atomic_load_explicit(&queue->tail, memory_order_relaxed);
    atomic_store_explicit(&queue->slots[tail % RUNQUEUE_SIZE], strand, memory_order_relaxed);
    atomic_store_explicit(&queue->tail, tail + 1, memory_order_release);
}

/* Slots are copied first and claimed afterwards. The owner reuses a slot only once the head has
 * passed it, so if the claim succeeds, the copies were good. */
unsigned runqueue_take(struct runqueue *queue, struct strand **into, unsigned limit)
{
    uint32_t head = atomic_load_explicit(&queue->head, memory_order_acquire);
    for (;;) {
        uint32_t size = atomic_load_explicit(&queue->tail, memory_order_acquire) - head;
        uint32_t count = MIN(size - size / 2, limit);
        if (count == 0)
            return 0;
        for (uint32_t i = 0; i < count; i++)
            into[i] = atomic_load_explicit(&queue->slots[(head + i) % RUNQUEUE_SIZE],
                                           memory_order_relaxed);
        if (atomic_compare_exchange_weak(&queue->head, &head, head + count))
            return count;
    }
}
