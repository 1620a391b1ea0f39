/* Performing the ops of a unit: their conditions, delays, retries and polls, and accounting for
 * each. */
#pragma once

#include "load/engine/worker.h"
#include "load/http/driver.h"

/* Parks. Returns why the last op failed, or CAUSE_NONE. Cancelling the scope cuts it off. */
enum cause perform_unit(struct crew *crew, struct line *line, const struct ticket *ticket);

/* One op whose request is ready. */
struct job {
    struct crew *crew;
    struct line *line;
    unsigned op_index; /* in the stage */
    struct stanza *stanza;
    const struct request *request;
    uint64_t due_ns, unit_due_ns;
};

static inline struct op_state *job_state(const struct job *job)
{
    return &job->crew->bookmark.stage->ops.items[job->op_index];
}

static inline const struct op *job_op(const struct job *job)
{
    return job_state(job)->op;
}

struct job_end {
    enum op_result result;
    enum cause cause; /* CAUSE_NONE if it failed by its status, or did not fail */
};

/* Makes its attempts and accounts for it. Parks. */
struct job_end job_run(const struct job *job);

/* Accounts for an op whose request could not be made, and applies the error policy to it. */
struct job_end job_refuse(const struct job *job, enum cause cause, const char *detail);
