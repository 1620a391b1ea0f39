/* What a replay adds to a result. */
#pragma once

#include "load/engine/phase_runner.h"

/* Once the workers are done, and before their figures are collected: counts the requests that were
 * never sent, and takes over the statuses. Parks. */
void replay_end_phase(struct phase_runner *runner);

/* Keeps only the groups that had a request, the busiest first, and sets the rates that the log
 * asked for. */
void replay_settle_figures(struct phase_result *figures);

/* Once the feed has stopped: the tally of the log's lines, and the warnings. */
void replay_conclude(struct result *result, const struct replay *replay);
