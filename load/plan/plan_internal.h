/* The steps of plan_make, in their order. */
#pragma once

#include "load/plan/plan.h"

/* Both return a negative code for bad usage. */
MUST_CHECK int plan_check_flags(const struct arguments *arguments, struct problem *problem);
MUST_CHECK int plan_apply_flags(struct load_plan *plan, const struct arguments *arguments,
                                struct diagnostics *diagnostics, struct problem *problem);

/* Parts of plan_apply_flags: what is wrong with a sweep over something that is no param, and what
 * is wrong only once the file and the flags are put together. */
MUST_CHECK int plan_check_swept_level(const struct load_options *options, struct problem *problem);
MUST_CHECK int plan_check_together(const struct load_plan *plan, struct problem *problem);

/* Once the ops are there: the phases, with their error policies, and all the thresholds and stop
 * conditions. */
void plan_phases(struct load_plan *plan, struct diagnostics *diagnostics);

/* The workers, and this shard's part of each phase's concurrency. */
MUST_CHECK int plan_connections(struct load_plan *plan, struct problem *problem);
