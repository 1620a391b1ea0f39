/* --find-max: doubles the rate until a trial fails, halves the gap until it is small, and confirms
 * the best rate by a trial of twice the length. */
#pragma once

#include "load/engine/phase_runner.h"

/* Runs the phase once for each trial, and puts the outcome in the run's result. Parks. */
MUST_CHECK int search_max_rate(struct phase_runner *runner, const struct phase *phase);
