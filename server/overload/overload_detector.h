/* Detects that an upstream with no concurrency limit has begun to queue requests. Latency that is
 * merely high, or that rises because slower requests have come, does not count. It reads no clock;
 * times are in seconds. */
#pragma once

#include <stdbool.h>

/* Zeroes are the initial state. */
struct overload_detector {
    /* The present window. */
    double began, quickest, answer_time;
    unsigned answered, abandoned;
    /* Earlier ones. */
    double last_quickest;
    unsigned last_in_flight;
    unsigned rising; /* windows in a row in which both grew */
    double rising_for;
    unsigned baseline_in_flight;
    double baseline_quickest, baseline_mean;
    double throughput; /* the recent peak, in answers a second */
};

/* Call this as each request ends. Returns true once the upstream is overloaded. `baseline_mean` and
 * `throughput` then describe it before the overload, or are 0 if it has never answered. */
bool overload_detector_observe(struct overload_detector *detector, double now, double latency,
                               bool answered, unsigned in_flight);
