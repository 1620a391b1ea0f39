/* Decides beforehand which unique rows go to which stanzas, where that wastes none. */
#pragma once

#include "base/arena.h"
#include "load/model/workload.h"

/* For a workload whose ops and phases have no errors. All shards must come to the same plan, so it
 * must still have its setup. */
void plan_rows(const struct workload *workload, struct arena *arena);
