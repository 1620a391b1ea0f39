/* A throttle raises a rate or a concurrency from a low start, and lowers it again whenever too many
 * attempts fail. It reads no clock. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct throttle {
    double level, least, most;
    double most_failed;
    double failing_level;      /* the level at which too many last failed, or 0 */
    bool settling;             /* what it sees now began before the last step back */
    uint64_t attempts, failed; /* at the last step */
};

struct throttle throttle_make(double least, double most, double most_failed);

/* Takes the phase's totals so far, and returns the level to go on with. */
double throttle_step(struct throttle *throttle, uint64_t attempts, uint64_t failed);
