/* Carries out one phase: starts a dispatcher on each worker, monitors them until the phase is over,
 * and collects their statistics. */
#pragma once

#include "load/engine/phase_runner.h"

/* Parks. The caller hands the report to phase_runner_commit, also after a failure. */
MUST_CHECK int phase_execute(struct phase_runner *runner, const struct phase *phase,
                             struct phase_report *report);
