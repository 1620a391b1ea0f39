/* The cookies of one visitor to one site, so Domain and Secure play no part. Times are seconds on
 * the real-time clock, and a target is a request's path with its query. Nothing here parks. */
#pragma once

#include "base/arena.h"
#include "base/clock.h"

/* Zeroes are an empty jar. */
struct cookie_jar {
    struct cookie *first; /* longer paths first, then older cookies */
    unsigned count;
};

enum { COOKIE_LIMIT = 128, COOKIE_SIZE_LIMIT = 8 << 10 };

static inline double cookie_now(void)
{
    return (double)clock_read(CLOCK_REALTIME) / (double)SECOND;
}

/* Acts on the value of a Set-Cookie field. One that is malformed or past a limit is ignored.
 * Returns 0 or -ENOMEM. */
MUST_CHECK int cookie_jar_take(struct cookie_jar *jar, struct slice set_cookie, struct slice target,
                               double now_s);

/* Adds the cookies for `target` to `*value`, that of a Cookie field. Returns 0 or -ENOMEM. */
MUST_CHECK int cookie_jar_write(const struct cookie_jar *jar, struct slice target, double now_s,
                                struct arena *arena, struct slice *value);

void cookie_jar_release(struct cookie_jar *jar);
