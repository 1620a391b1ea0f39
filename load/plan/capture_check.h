/* Finds the captures that an op of a phase needs and no other makes. For set-up only. */
#pragma once

#include "config/value/diagnostics.h"
#include "load/model/workload.h"

/* In `arena`, for any number of the workload's phases. */
struct capture_check *capture_check_create(const struct workload *workload, struct arena *arena);

/* Adds an error at `position` for each. It reads only the phase's name and sequence. */
void capture_check_run(struct capture_check *check, const struct phase *phase,
                       struct position position, struct diagnostics *diagnostics);
