/* The ready strands that other workers may steal from a worker: a lock-free ring of fixed size. Its
 * owner pushes, and any worker takes, oldest first. Zeroes are an empty queue. */
#pragma once

#include "base/macros.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum { RUNQUEUE_SIZE = 256 };

struct strand;

struct runqueue {
    _Atomic uint32_t head, tail;
    _Atomic(struct strand *) slots[RUNQUEUE_SIZE];
};

/* For the owner. The queue must have room. */
void runqueue_push(struct runqueue *queue, struct strand *strand);

/* Takes half of what is there, rounded up, and at most `limit`. Returns the count. */
unsigned runqueue_take(struct runqueue *queue, struct strand **into, unsigned limit);

/* For the owner, never too low. For others, a hint. */
static inline unsigned runqueue_size(const struct runqueue *queue)
{
    uint32_t head = atomic_load_explicit(&queue->head, memory_order_acquire);
    return atomic_load_explicit(&queue->tail, memory_order_relaxed) - head;
}
