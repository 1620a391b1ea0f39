/* Finds the captures that an op of a phase needs and no other makes. For set-up only. */
#pragma once

#include "config/value/diagnostics.h"
#include "load/model/workload.h"

/* In `arena`, for any number of the workload's phases. */
struct capture_check *capture_check_create(const struct workload *workload, struct arena *arena);

/* Adds an error at `position` for each. Those of setup and of the phase's `once` count as made. */
void capture_check_run(struct capture_check *check, const struct phase *phase,
                       struct position position, struct diagnostics *diagnostics);

/* Adds an error if an op of the group needs what another captures. */
void capture_check_group(struct capture_check *check, const struct op *group,
                         struct position position, struct diagnostics *diagnostics);
