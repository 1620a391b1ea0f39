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

/* Lets other strands run, and lets other workers steal this one. Returns scope_check(). */
MUST_CHECK int fiber_yield(void);

/* Call this regularly during long work, as a busy worker completes no I/O. Once the strand has used
 * its time slice, it does fiber_yield_low_priority. Returns scope_check(). */
MUST_CHECK int fiber_safepoint(void);

/* The same for work that should not add to the latency of requests. Its slice is half as long as
 * it has waited for this turn, from 20 µs up to the usual one, so a busy worker still gets it done.
 */
MUST_CHECK int fiber_safepoint_in_background(void);

/* Whether a safepoint would yield. */
bool fiber_has_used_slice(void);

/* Call this before CPU-heavy work that cannot be divided, such as a TLS handshake. It moves the
 * strand to the worker's low-priority queue, from which the worker takes one strand at a time. So
 * other work waits for one such strand, and not for a whole burst. Returns scope_check(). */
MUST_CHECK int fiber_yield_low_priority(void);

/* A condition variable. As for fiber_wake, the waiters must be in the waker's strand or pinned to
 * its worker. A zeroed condition is ready to use. */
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
