/* Work that a fiber has done in another place, and waits for. Nothing cuts these waits short. */
#pragma once

#include "base/macros.h"

/* On a thread of its own: for work that blocks, or is too long for a worker. Returns what `run`
 * does, or why there is no thread. */
MUST_CHECK int run_on_thread(int (*run)(void *argument), void *argument);

/* On a fiber that is pinned to that worker. Returns 0, a failure of `run`, or -ENOMEM. */
MUST_CHECK int run_on_worker(unsigned worker_index, const char *name, int (*run)(void *argument),
                             void *argument);

/* Parks until every worker has ended the turn that it was in. A pointer that fibers keep only until
 * they park, and that was replaced before this call, is then out of use. */
void workers_quiesce(void);
