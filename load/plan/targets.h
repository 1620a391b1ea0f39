/* The servers of a plan: their protocols, TLS settings and addresses. The first is the workload's
 * `target`, and those of `targets` follow. */
#pragma once

#include "load/plan/plan.h"

/* Before the ops. Returns a negative code if --source is wrong. */
MUST_CHECK int plan_targets(struct load_plan *plan, struct diagnostics *diagnostics,
                            struct problem *problem);
void plan_release_targets(struct load_plan *plan);

/* Looks the names up, and blocks while it does. It logs why a target has no address, and returns
 * false if that is the first. */
bool plan_resolve_targets(struct load_plan *plan);
