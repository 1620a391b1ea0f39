/* Runs the steps of a work item: one op of a mix, or the whole flow of a stanza. Each op's
 * conditions, delay and rate are applied here, and job.h does the rest. */
#pragma once

#include "load/engine/worker.h"

/* Parks. Returns why the last op failed, or ERROR_KIND_NONE. Cancelling the scope cuts it off. */
enum error_kind steps_run(struct load_worker *worker, struct connection_set *connections,
                          const struct work_item *item);
