/* The rate and the concurrency of the foreground phase that is running, which can be changed
 * without reconnecting. For fibers of the run's main strand. Nothing here parks. */
#pragma once

#include "base/error.h"

struct phase_runner;

struct controls {
    const char *phase;    /* NULL if none is running */
    double rate;          /* of all shards, in ops a second; 0 in a closed loop */
    unsigned concurrency; /* of this shard */
};

struct controls controls_get(const struct phase_runner *runner);

/* A change lasts to the end of the phase, and ends a ramp or a throttle. These return 0, -EINVAL
 * for a value out of range, or -EPERM if the phase cannot take it. */
MUST_CHECK int controls_set_rate(struct phase_runner *runner, double rate, struct problem *problem);
MUST_CHECK int controls_set_concurrency(struct phase_runner *runner, double concurrency,
                                        struct problem *problem);
