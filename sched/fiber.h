/* Waiting. Every wait goes through fiber_park, and so obeys the current scope: it gives -ECANCELED
 * once that is cancelled, and -ETIMEDOUT once its deadline has passed. A wait that outlasts the
 * caller's own `until_ns` gives -ETIME.
 *
 * After any call that can park, the fiber may be on another worker. */
#pragma once

#include "base/clock.h"
#include "base/error.h"
#include "base/list.h"

struct fiber;

struct fiber *fiber_current(void);

/* The worker's clock, as it was when the strand began this turn. It costs no clock reading. */
uint64_t fiber_now(void);

static inline uint64_t fiber_after(uint64_t duration_ns)
{
    return clock_after(fiber_now(), duration_ns);
}

/* Parks until fiber_wake, which gives 0. `what` is a static string that names the wait. */
MUST_CHECK int fiber_park(const char *what, uint64_t until_ns);

/* Does nothing unless the fiber is parked. It must be of the caller's strand, or of one that is
 * pinned to the caller's worker. To wake any other, see latch.h. */
void fiber_wake(struct fiber *fiber);

/* Parks until the time has come, which gives 0. */
MUST_CHECK int fiber_sleep_until(uint64_t time_ns);

/* Lets other strands run, and offers this one to thieves. Returns scope_check(). */
MUST_CHECK int fiber_yield(void);

/* For long work: nobody can reap a busy worker's ring, so this stands back once the strand has had
 * its time slice. Returns scope_check(). */
MUST_CHECK int fiber_safepoint(void);

/* Before long work that can have no safepoint. A worker lets such strands go on one at a time, so
 * that other work waits for one of them, and not for a whole burst. Returns scope_check(). */
MUST_CHECK int fiber_yield_low_priority(void);

/* Fibers that wait for some state to change, under fiber_wake's rule. Zeroes have no waiter. */
struct condition {
    struct list waiters;
};

/* Parks. The caller tests its state again afterwards. */
MUST_CHECK int condition_wait(struct condition *condition, const char *what, uint64_t until_ns);

static inline bool condition_has_waiters(const struct condition *condition)
{
    return !list_is_empty(&condition->waiters);
}

void condition_broadcast(struct condition *condition);
