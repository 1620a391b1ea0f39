/* Performing the ops of a unit: their conditions, delays, retries and polls, and accounting for
 * each. */
#pragma once

#include "load/attempt.h"
#include "load/crew.h"

/* Parks. Returns why the last op failed, or CAUSE_NONE. Cancelling the scope cuts it off. */
enum cause perform_unit(struct crew *crew, struct line *line, const struct ticket *ticket);

/* One op whose request is ready. */
struct job {
    struct crew *crew;
    struct line *line;
    unsigned op_index;
    struct stanza *stanza;
    const struct request *request;
    uint64_t due_ns;
};

struct job_end {
    enum op_result result;
    enum cause cause; /* CAUSE_NONE if it failed by its status, or did not fail */
};

/* Makes its attempts and accounts for it. Parks. */
struct job_end job_run(const struct job *job);

/* Accounts for an op whose request could not be made, and applies the error policy to it. */
struct job_end job_refuse(const struct job *job, enum cause cause, const char *detail);
