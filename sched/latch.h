/* Wakes one fiber, once, from any thread.
 *
 * The waiter publishes its latch under some lock, and the opener calls latch_open under that lock.
 * The waiter takes the lock again before the latch goes out of scope, however its wait ended. That
 * is what keeps the latch and its strand alive for the opener. */
#pragma once

#include "sched/fiber.h"

#include <stdatomic.h>

struct latch {
    struct link link;
    struct fiber *fiber;
    struct strand *strand;
    atomic_bool open;
};

/* For the fiber that will wait. */
void latch_init(struct latch *latch);

/* Parks until the latch is open. */
MUST_CHECK int latch_wait(struct latch *latch, const char *what, uint64_t until_ns);

void latch_open(struct latch *latch);

static inline bool latch_is_open(const struct latch *latch)
{
    return atomic_load(&latch->open);
}
