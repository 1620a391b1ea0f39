/* One try at an op: connect if need be, send the request, and read the whole response. */
#pragma once

#include "load/http/script.h"

/* What the attempts on one connection, and on those that replace it, share. */
struct load_connection {
    struct http_pool *pool;
    unsigned depth;   /* the most attempts at a time */
    uint64_t answers; /* so far */
};

struct attempt {
    /* The caller sets these, and zeroes the rest. */
    const struct op *op;
    const struct http_request *request;
    struct user_state *user;
    struct load_connection *connection;
    struct op_stats *stats; /* for what the response says of its own times */
    uint64_t due_ns;
    uint64_t timeout_at_ns, deadline_at_ns; /* times, or NEVER */

    enum error_kind cause;
    const char *detail; /* says more than the cause, until the stanza's next op; or NULL */
    const char *check;  /* names the part of `verify` that failed, and outlives the run; or NULL */
    unsigned status;
    bool is_whole; /* the response is */
    bool has_bad_status;
    bool ignored; /* by the error policy; the caller sets it */
    unsigned connections_opened;
    unsigned resends; /* after the server had closed the connection, or turned the request away */
    unsigned allowed_streams; /* by the server, or 0 if that is not known or does not matter */
    bool held;                /* it waited for one of those */
    uint64_t bytes_sent, body_bytes_received;
};

/* Parks. Returns 0, however the attempt fared, or -ECANCELED if it was cut off. */
MUST_CHECK int attempt_run(struct attempt *attempt);

static inline bool attempt_is_ok(const struct attempt *attempt)
{
    return attempt->cause == ERROR_KIND_NONE && !attempt->has_bad_status;
}
