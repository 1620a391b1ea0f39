#include "load/schedule.h"

#include "base/clock.h"
#include "base/macros.h"
#include "base/random.h"

#include <math.h>

struct schedule schedule_make(enum arrivals arrivals, double rate, uint64_t seed, uint64_t start_ns)
{
    return (struct schedule){.arrivals = arrivals,
                             .seed = random_next(&(struct random){seed}),
                             .start_ns = start_ns,
                             .interval_ns = (double)SECOND / rate};
}

static uint64_t time_at(const struct schedule *schedule, double position)
{
    double offset_ns = round(position * schedule->interval_ns);
    return offset_ns < 0x1p63 ? clock_after(schedule->start_ns, (uint64_t)offset_ns) : NEVER;
}

static double poisson_gap_after(const struct schedule *schedule, uint64_t cycle)
{
    return -log1p(-random_fraction(&(struct random){schedule->seed + cycle}));
}

uint64_t schedule_due(struct schedule *schedule, uint64_t cycle)
{
    if (schedule->arrivals == ARRIVALS_CONSTANT) {
        schedule->cycle = cycle;
        schedule->position = (double)cycle;
    }
    while (schedule->cycle < cycle)
        schedule->position += poisson_gap_after(schedule, schedule->cycle++);
    return time_at(schedule, schedule->position);
}

struct backlog schedule_backlog(struct schedule *schedule, uint64_t cycle, uint64_t cycle_limit,
                                uint64_t end_ns)
{
    uint64_t first_due_ns = schedule_due(schedule, cycle);
    if (cycle >= cycle_limit || first_due_ns >= end_ns)
        return (struct backlog){0};

    /* Times are rounded, so the last nanosecond before the end reaches half-way to it. */
    double end = ((double)(end_ns - schedule->start_ns) - 0.5) / schedule->interval_ns;
    uint64_t count = (uint64_t)fmax(1, ceil(end - schedule->position));
    count = MIN(count, cycle_limit - cycle);
    return (struct backlog){count, first_due_ns,
                            time_at(schedule, schedule->position + (double)(count - 1))};
}
