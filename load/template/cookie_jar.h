/* The cookies of one user, after RFC 6265. Times are seconds on the real-time clock. Nothing here
 * parks and nothing points into a jar, so the fibers of one strand may share it. */
#pragma once

#include "base/arena.h"
#include "base/clock.h"

/* Zeroes are an empty jar. */
struct cookie_jar {
    struct cookie *first; /* longer paths first, then older cookies */
    unsigned count;
    unsigned stores; /* so far */
};

/* What a request asks for. Ports do not keep cookies apart. */
struct cookie_url {
    struct slice authority; /* a host, with a port or without */
    struct slice target;    /* the path, with its query */
    bool is_https;
};

enum { COOKIE_LIMIT = 128, COOKIE_SIZE_LIMIT = 8 << 10 };

static inline double cookie_now(void)
{
    return (double)clock_read(CLOCK_REALTIME) / (double)SECOND;
}

/* Acts on the value of a Set-Cookie field. One that is malformed, too large, or for a domain that
 * the host may not speak for is ignored. A full jar gives up a cookie. Returns 0 or -ENOMEM. */
MUST_CHECK int cookie_jar_take(struct cookie_jar *jar, struct slice set_cookie,
                               const struct cookie_url *url, double now_s);

/* Adds the cookies for `url` to `*value`, that of a Cookie field. Returns 0 or -ENOMEM. */
MUST_CHECK int cookie_jar_write(const struct cookie_jar *jar, const struct cookie_url *url,
                                double now_s, struct arena *arena, struct slice *value);

/* `into` is empty. Returns 0 or -ENOMEM, and must be released either way. */
MUST_CHECK int cookie_jar_copy(struct cookie_jar *into, const struct cookie_jar *from);

void cookie_jar_release(struct cookie_jar *jar);
