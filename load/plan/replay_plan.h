/* The steps of plan_make that --replay adds. */
#pragma once

#include "load/plan/plan.h"

/* Opens the log, and reads its beginning. Returns a negative code for bad usage. */
MUST_CHECK int plan_open_replay(struct load_plan *plan, struct problem *problem);

/* The groups that the beginning of the log has, for thresholds to name. */
const char **plan_replay_groups(struct load_plan *plan, size_t *count);

/* Once the phase is planned: makes it follow the log, with a copy of the URL's op for each group.
 */
void plan_replay(struct load_plan *plan);

/* For --dry-run: prints the log's first requests. */
void replay_dry_run(const struct workload *workload, uint64_t count);
