/* A driver performs the ops of one protocol. The engine decides when an op starts, whether it is
 * retried and how it is counted, in the same way for every driver. An op's script and its requests
 * are the driver's own types, which the engine only passes on. */
#pragma once

#include "base/arena.h"
#include "load/model/sample.h"
#include "load/model/workload.h"

struct op_stats;
struct server_timing;
struct user_state;

/* What a driver is given for one try at an op. */
struct trace_context;

struct load_attempt {
    const struct op *op;
    const void *request; /* from `render`, or the op's own */
    struct user_state *user;
    struct load_connection *connection;  /* to the op's target */
    struct server_timing *server_timing; /* the op's, for times that the server reports */
    struct op_stats *stats;              /* the op's, for the events of a stream */
    struct supervisor *sockets;          /* for the strands of those that users keep */
    uint64_t due_ns;
    uint64_t timeout_at_ns, deadline_at_ns; /* times, or NEVER */
    const struct trace_context *trace;      /* to send along; NULL for none */
};

struct driver {
    /* Makes the request of an op that has a script, once for all its attempts. The request points
     * only into `arena` and the workload. Does not park. Returns 0 or -ENOMEM; or, with a
     * `*detail`, -ENODATA to skip the op and -EINVAL to fail it. */
    int (*render)(const struct op *op, struct user_state *user, struct arena *arena,
                  const void **request, const char **detail);

    /* Connects if need be, sends the request and reads the answer. It fills in `sample`, which
     * starts as zeroes. Parks. Returns 0, however the attempt fared, or -ECANCELED. */
    int (*attempt)(const struct load_attempt *attempt, struct sample *sample);

    /* For --dry-run: shows a request on standard output. */
    void (*print)(const struct op *op, const void *request, const struct workload *workload);

    /* May be NULL. Is asked before `render`, but not in a dry run. Returns 0; or, with a `*detail`,
     * -ENODATA to skip the op, and -EALREADY if it has nothing to do and is not to be counted. */
    int (*admit)(const struct op *op, const struct user_state *user, const char **detail);
};
