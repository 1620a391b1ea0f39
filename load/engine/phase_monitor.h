/* Monitors a running phase: checks its stop conditions, steps its throttle, updates the live view,
 * and cuts off ops at the end of the grace period. It runs in a fiber of the main strand. */
#pragma once

#include "load/engine/load_level.h"
#include "load/model/throttle.h"

/* Start with the runner, and zeroes. */
struct phase_monitor {
    struct phase_runner *runner;
    struct scope *workers; /* while they work */
    struct throttle throttle;
    uint64_t next_check_ns, next_step_ns, next_frame_ns;
    struct load_level level;
    bool has_stopped;
    bool is_draining; /* it has seen that the phase was stopped */
};

/* Once the runner has its phase, and before the workers copy the rate and the concurrency. */
void phase_monitor_begin(struct phase_monitor *monitor);

/* Parks until the runner is done. */
void phase_monitor_run(struct phase_monitor *monitor);

/* Acts on the first stop condition that these figures of the phase trip. */
void phase_monitor_check_stops(struct phase_monitor *monitor, const struct phase_result *so_far);
