/* Rates and percentiles of the last few moments, for the live view. They come from the difference
 * between two snapshots of a phase's statistics. */
#pragma once

#include "load/result/op_stats.h"

enum { ROLLING_HISTORY = 60 };

struct window_stats {
    double ok_rate, ended_rate, event_rate;
    uint64_t p50_ns, p90_ns, p99_ns; /* of response; 0 if no op has ended */
};

/* Zeroes are the start of a phase. */
struct rolling_stats {
    struct window_stats now;
    struct window_stats history[ROLLING_HISTORY]; /* of whole windows, the latest last */
    unsigned count;

    uint64_t at_ns, ok, failed, events; /* as the last window closed */
    struct histogram response;
};

/* Leaves zeroes. */
void rolling_stats_release(struct rolling_stats *rolling);

/* `now` becomes the figures of the last whole window, or until there is one, of all so far. */
void rolling_stats_update(struct rolling_stats *rolling, const struct op_stats *stats,
                          uint64_t elapsed_ns);
