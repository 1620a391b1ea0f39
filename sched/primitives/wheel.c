#include "sched/primitives/wheel.h"

#include "base/clock.h"

/* A tick is about a microsecond. A timer stands on the level of the highest base-64 digit in which
 * its tick differs from the wheel's, so every timer of a level is due before any of the next. */
enum { TICK_SHIFT = 10, LEVEL_SHIFT = 6 };

void wheel_add(struct wheel *wheel, struct timer *timer, uint64_t at_ns)
{
    uint64_t tick = MAX(at_ns >> TICK_SHIFT, wheel->tick);
    unsigned level = (unsigned)(63 - __builtin_clzll((tick ^ wheel->tick) | 1)) / LEVEL_SHIFT;
    unsigned index = (tick >> (level * LEVEL_SHIFT)) % WHEEL_SLOTS;
    struct wheel_slot *slot = &wheel->slots[level][index];

    if (list_is_empty(&slot->timers) || at_ns < slot->earliest_ns)
        slot->earliest_ns = at_ns;
    timer->at_ns = at_ns;
    list_push(&slot->timers, &timer->link);
    wheel->occupied[level] |= UINT64_C(1) << index;
    wheel->earliest_ns = MIN(wheel->earliest_ns, at_ns);
}

/* The slot that is due first, and the tick at which it begins. Clears the bits of empty slots. */
static struct wheel_slot *first_slot(struct wheel *wheel, uint64_t *start)
{
    for (unsigned level = 0; level < WHEEL_LEVELS; level++) {
        for (uint64_t *bits = &wheel->occupied[level]; *bits; *bits &= *bits - 1) {
            unsigned index = (unsigned)__builtin_ctzll(*bits);
            if (list_is_empty(&wheel->slots[level][index].timers))
                continue;
            unsigned shift = level * LEVEL_SHIFT;
            *start = ((wheel->tick >> shift) / WHEEL_SLOTS * WHEEL_SLOTS + index) << shift;
            return &wheel->slots[level][index];
        }
    }
    return NULL;
}

/* Fires the slot's timers that are due, and moves the others to lower levels. */
static void empty_slot(struct wheel *wheel, struct wheel_slot *slot, uint64_t now_ns)
{
    struct list timers = slot->timers;
    timers.first->back = &timers.first;
    slot->timers = (struct list){0};

    for (struct link *link; (link = list_pop(&timers));) {
        struct timer *timer = CONTAINER_OF(link, struct timer, link);
        if (timer->at_ns <= now_ns)
            timer->fire(timer);
        else
            wheel_add(wheel, timer, timer->at_ns);
    }
}

void wheel_advance(struct wheel *wheel, uint64_t now_ns)
{
    if (now_ns < wheel->earliest_ns)
        return;

    uint64_t start;
    struct wheel_slot *slot;
    while ((slot = first_slot(wheel, &start)) && slot->earliest_ns <= now_ns) {
        wheel->tick = MAX(wheel->tick, start);
        empty_slot(wheel, slot, now_ns);
    }
    /* The wheel's tick may not enter a slot that still holds timers. */
    if (!slot || start > now_ns >> TICK_SHIFT)
        wheel->tick = MAX(wheel->tick, now_ns >> TICK_SHIFT);
    wheel->earliest_ns = slot ? slot->earliest_ns : NEVER;
}
