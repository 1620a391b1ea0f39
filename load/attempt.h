/* One try at an op: connect if need be, send the request, and read the whole response. */
#pragma once

#include "load/cause.h"
#include "load/workload.h"

enum { LEAST_FAILING_STATUS = 400 };

struct attempt {
    /* The caller sets these, and zeroes the rest. */
    const struct op *op;
    struct http_pool *pool;
    uint64_t timeout_at_ns, deadline_at_ns; /* times, or NEVER */

    enum cause cause;
    const char *detail; /* a static string that says more than the cause, or NULL */
    unsigned status;    /* meaningful only with CAUSE_NONE */
    unsigned connections_opened;
    bool resent; /* a reused connection had been closed, so it went out again on a new one */
    uint64_t bytes_sent, body_bytes_received;
};

/* Parks. Returns 0, however the attempt fared, or -ECANCELED if it was cut off. */
MUST_CHECK int attempt_run(struct attempt *attempt);

static inline bool attempt_is_ok(const struct attempt *attempt)
{
    return attempt->cause == CAUSE_NONE && attempt->status < LEAST_FAILING_STATUS;
}
