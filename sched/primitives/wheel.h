/* A hierarchical timer wheel. Adding and removing take constant time, and a timer fires at the
 * first wheel_advance at or after its time, never before. It reads no clock and takes no lock. */
#pragma once

#include "base/list.h"

#include <stdint.h>

struct timer {
    struct link link;
    uint64_t at_ns;
    void (*fire)(struct timer *timer); /* called once it is out of the wheel */
};

enum { WHEEL_LEVELS = 9, WHEEL_SLOTS = 64 };

struct wheel_slot {
    struct list timers;
    uint64_t earliest_ns; /* no later than any of them */
};

/* Zeroes are an empty wheel. */
struct wheel {
    uint64_t tick;
    uint64_t earliest_ns;            /* no later than any timer */
    uint64_t occupied[WHEEL_LEVELS]; /* a bit for each slot that may hold timers */
    struct wheel_slot slots[WHEEL_LEVELS][WHEEL_SLOTS];
};

void wheel_add(struct wheel *wheel, struct timer *timer, uint64_t at_ns);

static inline bool timer_is_set(const struct timer *timer)
{
    return link_is_listed(&timer->link);
}

static inline void timer_unset(struct timer *timer)
{
    link_remove(&timer->link);
}

/* Fires what is due. A timer's function may add and unset timers. */
void wheel_advance(struct wheel *wheel, uint64_t now_ns);

/* When to advance next, or NEVER. It can be early where timers were unset. */
static inline uint64_t wheel_next(const struct wheel *wheel)
{
    return wheel->earliest_ns;
}
