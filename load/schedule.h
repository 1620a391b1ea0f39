/* When each cycle of a paced phase is due. That depends only on the rate and the seed, so every
 * worker follows a copy of its own, and all agree. It reads no clock. */
#pragma once

#include <stdint.h>

enum arrivals { ARRIVALS_CONSTANT, ARRIVALS_POISSON };

struct schedule {
    enum arrivals arrivals;
    uint64_t seed;
    uint64_t start_ns;
    double interval_ns; /* the mean */
    uint64_t cycle;     /* the last that was asked for */
    double position;    /* of that cycle, in intervals from the start */
};

struct schedule schedule_make(enum arrivals arrivals, double rate, uint64_t seed,
                              uint64_t start_ns);

/* `cycle` may not be lower than at the call before. NEVER if the time is out of range. */
uint64_t schedule_due(struct schedule *schedule, uint64_t cycle);

struct backlog {
    uint64_t count;
    uint64_t first_due_ns, last_due_ns;
};

/* The cycles from `cycle` up to `cycle_limit` that are due before `end_ns`. There may be billions,
 * so all after the first are taken to come at the mean interval. */
struct backlog schedule_backlog(struct schedule *schedule, uint64_t cycle, uint64_t cycle_limit,
                                uint64_t end_ns);
