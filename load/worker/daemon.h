/* Ops that run in the background, each on a connection of its own, until they end or their phase
 * does. */
#pragma once

#include "load/worker/job.h"

/* Renders the job's op and starts it. Returns as a driver's `render` does; an op at its limit gives
 * -ENODATA too. May park, briefly. */
MUST_CHECK int daemon_start(const struct job *job, const char **detail);
