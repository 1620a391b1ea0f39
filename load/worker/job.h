/* A job is one op whose request is ready. This makes its attempts, with retries and polls, applies
 * the error policy, and records the outcome. */
#pragma once

#include "load/template/user_state.h"
#include "load/worker/worker.h"

struct job {
    struct load_worker *worker;
    struct connection_set *connections;
    unsigned op_index; /* in the phase */
    struct user_state *user;
    const void *request; /* the driver's own */
    uint64_t due_ns, unit_due_ns;
    struct op_time *wait; /* its stanza's wait for a user, and the op that is to bear it; or NULL */
    bool notes_failure;   /* it is part of `once`, setup or teardown */
    unsigned expected_status; /* one that is no failure, though it would usually be; or 0 */
};

static inline struct op_state *job_state(const struct job *job)
{
    return &job->worker->cursor.phase_run->ops.items[job->op_index];
}

static inline const struct op *job_op(const struct job *job)
{
    return job_state(job)->op;
}

struct job_end {
    enum op_result result;
    enum error_kind cause; /* ERROR_KIND_NONE if it failed by its status, or did not fail */
    unsigned status;       /* of the last attempt; 0 unless it had a whole answer */
};

/* Makes its attempts and accounts for it. Parks. */
struct job_end job_run(const struct job *job);

/* Accounts for an op whose request could not be made, and applies the error policy to it. */
struct job_end job_refuse(const struct job *job, enum error_kind cause, const char *detail);
