/* Times and durations are unsigned nanoseconds; times are on the monotonic clock. */
#pragma once

#include <stdint.h>
#include <time.h>

#define MICROSECOND UINT64_C(1000)
#define MILLISECOND UINT64_C(1000000)
#define SECOND UINT64_C(1000000000)

/* A time that never comes, and a duration that never ends. */
#define NEVER UINT64_MAX

static inline uint64_t clock_read(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

static inline uint64_t clock_now(void)
{
    return clock_read(CLOCK_MONOTONIC);
}

/* Saturates at NEVER. */
static inline uint64_t clock_after(uint64_t time_ns, uint64_t duration_ns)
{
    return duration_ns > NEVER - time_ns ? NEVER : time_ns + duration_ns;
}

/* Zero if `to_ns` is the earlier. */
static inline uint64_t clock_between(uint64_t from_ns, uint64_t to_ns)
{
    return to_ns > from_ns ? to_ns - from_ns : 0;
}
