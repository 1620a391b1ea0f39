/* Notices that an upstream with no limit has begun to fall behind. A latency that is merely high,
 * or that jumps because slower requests have come, is not that. Pure; times are in seconds. */
#pragma once

#include <stdbool.h>

/* Zeroes are a new one. */
struct overload_detector {
    /* The present window. */
    double began, quickest, answer_time;
    unsigned answered, abandoned;
    /* Earlier ones. */
    double last_quickest;
    unsigned last_in_flight;
    unsigned rising; /* windows in a row in which both grew */
    double rising_for;
    unsigned calm_in_flight;
    double calm_quickest, calm_mean;
    double throughput; /* the recent peak, in answers a second */
};

/* Takes each request's end. Returns true once the upstream is overloaded: `calm_mean` and
 * `throughput` then give a first idea of it, or are 0 if it has never answered. */
bool overload_detector_observe(struct overload_detector *overload_detector, double now,
                               double latency, bool answered, unsigned in_flight);
