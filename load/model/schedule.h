/* When each unit of a paced phase is due: a cycle, or the stanza of a flow. That depends only on
 * the rates and the seed, so every worker and every shard follows a copy of its own, and all agree.
 * It reads no clock. */
#pragma once

#include "load/model/stages.h"

enum arrivals { ARRIVALS_CONSTANT, ARRIVALS_POISSON };

/* A stretch of time in which the rate changes evenly, or not at all. */
struct rate_segment {
    uint64_t start_ns;
    double position;    /* the units that are expected before it */
    double rate, slope; /* units a nanosecond, and their change in one */
};

struct schedule {
    enum arrivals arrivals;
    uint64_t seed;
    struct rate_segment earlier, later;
    const struct rate_segment *planned; /* those of stages, which hold until `earlier` starts */
    size_t planned_count;
    uint64_t unit;   /* the last that was asked for */
    double position; /* of that one */
};

/* Rates are in units a second. It ramps from `rate` to `final_rate` over `ramp_ns`, and stays
 * there. */
struct schedule schedule_make(enum arrivals arrivals, uint64_t seed, uint64_t start_ns, double rate,
                              double final_rate, uint64_t ramp_ns);

/* The levels of the stages, divided by `unit_size`, are its rates. `segments` has room for one a
 * stage, and must outlast the schedule and its copies. */
struct schedule schedule_make_staged(enum arrivals arrivals, uint64_t seed, uint64_t start_ns,
                                     const struct stages *stages, double unit_size,
                                     struct rate_segment *segments);

/* Units that were due before `now_ns` stay as they were. */
void schedule_change_rate(struct schedule *schedule, double rate, uint64_t now_ns);

double schedule_rate_at(const struct schedule *schedule, uint64_t time_ns);

/* How many units are expected before that time, which must not precede the last change. */
double schedule_position_at(const struct schedule *schedule, uint64_t time_ns);

/* `unit` may not be lower than at the call before. NEVER if it never comes. */
uint64_t schedule_due(struct schedule *schedule, uint64_t unit);

struct backlog {
    uint64_t count;
    uint64_t first_due_ns, last_due_ns;
};

/* Every `step`th unit from `unit` up to `unit_limit` that is due before `end_ns`. There may be
 * billions, so all after the first are taken to come evenly. */
struct backlog schedule_backlog(struct schedule *schedule, uint64_t unit, unsigned step,
                                uint64_t unit_limit, uint64_t end_ns);
