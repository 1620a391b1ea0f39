/* The ops before and after the phases. Both lists run as one user, on a runner that is theirs
 * alone. Each call parks, and does nothing if the workload has no such list. */
#pragma once

#include "load/engine/phase_runner.h"

/* Shares the captures with all later users, or halts the run if an op fails. */
MUST_CHECK int setup_run(struct phase_runner *runner);

/* Once every phase is over, however the run has fared. A failure is a warning. */
MUST_CHECK int teardown_run(struct phase_runner *runner);
