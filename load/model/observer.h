/* An observer is shown each attempt of a run, for --log, and what goes on inside it, for --trace.
 * A workload has none unless one of these is asked for. Calls come from any worker and do not park,
 * and what they are given need last only for the call. */
#pragma once

#include "base/slice.h"
#include "load/model/sample.h"

struct http_fields;
struct op;
struct user_state;

/* An attempt that has ended, or that failed before its request was made. */
struct observed_attempt {
    const struct op *op;
    const struct user_state *user;
    const struct sample *sample;
    unsigned number; /* within its op, from 1 */
    uint64_t due_ns; /* of its op */
    uint64_t sent_ns, ended_ns;
    bool is_cut_off; /* by the end of the run, so the sample is unfinished */
};

/* A request or an answer, in any protocol. */
struct observed_message {
    enum { MESSAGE_SENT, MESSAGE_RECEIVED } direction;
    struct slice first_line;
    const struct http_fields *headers, *trailers; /* each may be NULL */
    struct slice body;                            /* decoded; it may be only the start */
    uint64_t body_size;                           /* of all of it */
};

/* What only --trace wants to see. */
struct tracer {
    void (*message)(const struct tracer *tracer, const struct user_state *user,
                    const struct observed_message *message);
    /* A capture or a `let`. If `value.data` is NULL, `absence` may say why. */
    void (*value)(const struct tracer *tracer, const struct user_state *user, const char *name,
                  struct slice value, const char *absence);
    /* One part of `verify`. `failure` is NULL if it passed. */
    void (*check)(const struct tracer *tracer, const struct user_state *user, const char *name,
                  const char *failure);
    void (*skip)(const struct tracer *tracer, const struct user_state *user, const struct op *op,
                 const char *reason);
};

struct observer {
    void (*attempt)(const struct observer *observer, const struct observed_attempt *attempt);
    const struct tracer *tracer; /* or NULL */
};

/* NULL unless the run is traced. `observer` may be NULL. */
static inline const struct tracer *tracer_of(const struct observer *observer)
{
    return observer ? observer->tracer : NULL;
}
