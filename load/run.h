/* Runs a workload from start to end: its phases, the signals that stop it, and the admin port. */
#pragma once

#include "load/result/result.h"

/* Starts the workers, and returns when the run is over. The first SIGINT or SIGTERM lets the ops in
 * flight drain briefly, and a second cuts them off; both signals stay blocked afterwards. Returns
 * a result for the caller to destroy, or logs why there is none and returns NULL. */
struct result *load_run_workload(const struct workload *workload);
