/* Runs one op when its turn has come: its conditions, chance, delay, rate and repeats are applied
 * here, and job.h does the rest. */
#pragma once

#include "load/worker/job.h"

/* Of two results, the later says more about a stanza. */
enum step_result {
    STEP_LEFT_OUT,    /* by its `if`, or as it had nothing to do */
    STEP_PASSED_OVER, /* by its `chance`, or its daemon's limit */
    STEP_LACKED_CAPTURE,
    STEP_PASSED,
    STEP_CUT_OFF,
    STEP_FAILED,
    STEP_OUT_OF_ROWS, /* it is not counted, and the phase has been stopped */
};

struct step_end {
    enum step_result result;
    enum error_kind cause; /* as in struct job_end */
};

/* For the op and the user that the job names. Parks. Cancelling the scope cuts it off. */
struct step_end step_run(struct job *job);

/* What a `parallel` has in common with other ops: its `if`, chance, delay and rate. Returns
 * STEP_PASSED if its ops are to run. Parks. */
enum step_result step_begin_group(struct job *job);

/* Counts the job's op as skipped, as the workload has asked, and so without a warning. */
void step_leave_out(const struct job *job, const char *reason);

/* For an op that `chance` leaves out. Like those of a journey not taken, it is in no count. */
void step_pass_over(const struct job *job);
