/* What has happened lately, from the difference between two looks at a growing tally. */
#pragma once

#include "load/result/op_stats.h"

enum { RECENT_HISTORY = 60 };

struct recent_figures {
    double ok_rate, ended_rate;
    uint64_t p50_ns, p90_ns, p99_ns; /* of response; 0 if no op has ended */
};

/* Zeroes are the start of a phase. */
struct recent {
    struct recent_figures now;
    struct recent_figures history[RECENT_HISTORY]; /* of whole windows, the latest last */
    unsigned count;

    uint64_t at_ns, ok, failed; /* as the last window closed */
    struct histogram response;
};

/* Leaves zeroes. */
void recent_release(struct recent *recent);

/* `now` becomes the figures of the last whole window, or until there is one, of all so far. */
void recent_update(struct recent *recent, const struct tally *tally, uint64_t elapsed_ns);
