/* Records how much load a phase asks for as time passes, for the report and the live metrics. */
#pragma once

#include "load/engine/phase_runner.h"

/* Start with zeroes. */
struct load_level {
    uint64_t recorded_ns; /* of the phase, so far */
    unsigned users;
    struct metric *users_gauge, *rate_gauge; /* NULL if there is no admin port */
};

/* Call on the main strand when the phase starts, and then several times a second. `users` are those
 * of this shard, or 0 in a phase that has none. */
void load_level_update(struct load_level *level, const struct phase_runner *runner, unsigned users);

/* Once the phase is over. */
void load_level_end(struct load_level *level, const struct phase_runner *runner);
