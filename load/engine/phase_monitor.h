/* Watching over a lane's stage: its stop conditions, its throttle, the live view and the cut-off.
 * For a fiber of the run's main strand. */
#pragma once

#include "load/engine/phase_runner.h"
#include "load/engine/throttle.h"

/* Start with the lane, and zeroes. */
struct watch {
    struct lane *lane;
    struct scope *crews; /* while they work */
    struct throttle throttle;
    uint64_t next_look_ns, next_step_ns, next_frame_ns;
    bool has_tripped;
};

/* Once the lane has its stage, and before the crews copy the rate and the concurrency. */
void watch_begin(struct watch *watch);

/* Parks until the lane is done. */
void watch_keep(struct watch *watch);

/* Acts on the first stop condition that these figures of the stage trip. */
void watch_check_stops(struct watch *watch, const struct phase_result *so_far);
