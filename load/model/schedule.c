#include "load/model/schedule.h"

#include "base/clock.h"
#include "base/macros.h"
#include "base/random.h"

#include <math.h>

static const struct rate_segment *pace_at(const struct schedule *schedule, uint64_t time_ns)
{
    return time_ns >= schedule->later.start_ns ? &schedule->later : &schedule->earlier;
}

static double position_in(const struct rate_segment *pace, double elapsed_ns)
{
    return pace->position + (pace->rate + pace->slope * elapsed_ns / 2) * elapsed_ns;
}

struct schedule schedule_make(enum arrivals arrivals, uint64_t seed, uint64_t start_ns, double rate,
                              double final_rate, uint64_t ramp_ns)
{
    if (rate == final_rate)
        ramp_ns = 0;
    struct rate_segment ramp = {start_ns, 0, rate / SECOND,
                                ramp_ns ? (final_rate - rate) / SECOND / (double)ramp_ns : 0};
    return (struct schedule){
        .arrivals = arrivals,
        .seed = random_next(&(struct random){seed}),
        .earlier = ramp,
        .later = {clock_after(start_ns, ramp_ns), position_in(&ramp, (double)ramp_ns),
                  final_rate / SECOND, 0},
    };
}

double schedule_position_at(const struct schedule *schedule, uint64_t time_ns)
{
    const struct rate_segment *pace = pace_at(schedule, time_ns);
    return position_in(pace, (double)clock_between(pace->start_ns, time_ns));
}

double schedule_rate_at(const struct schedule *schedule, uint64_t time_ns)
{
    const struct rate_segment *pace = pace_at(schedule, time_ns);
    return (pace->rate + pace->slope * (double)clock_between(pace->start_ns, time_ns)) * SECOND;
}

void schedule_change_rate(struct schedule *schedule, double rate, uint64_t now_ns)
{
    now_ns = MAX(now_ns, schedule->earlier.start_ns);
    struct rate_segment next = {now_ns, schedule_position_at(schedule, now_ns), rate / SECOND, 0};
    schedule->earlier = *pace_at(schedule, now_ns);
    schedule->later = next;
}

/* A unit from before two changes is taken to have been due at the first of them. */
static uint64_t time_at(const struct schedule *schedule, double position)
{
    const struct rate_segment *pace =
        position >= schedule->later.position ? &schedule->later : &schedule->earlier;
    double ahead = position - pace->position;
    if (ahead <= 0)
        return pace->start_ns;
    double rate_then = pace->slope == 0
                           ? pace->rate
                           : sqrt(fmax(0, pace->rate * pace->rate + 2 * pace->slope * ahead));
    double offset_ns = round(2 * ahead / (pace->rate + rate_then));
    return offset_ns < 0x1p63 ? clock_after(pace->start_ns, (uint64_t)offset_ns) : NEVER;
}

static double poisson_gap_after(const struct schedule *schedule, uint64_t unit)
{
    return -log1p(-random_fraction(&(struct random){schedule->seed + unit}));
}

uint64_t schedule_due(struct schedule *schedule, uint64_t unit)
{
    if (schedule->arrivals == ARRIVALS_CONSTANT) {
        schedule->unit = unit;
        schedule->position = (double)unit;
    }
    while (schedule->unit < unit)
        schedule->position += poisson_gap_after(schedule, schedule->unit++);
    return time_at(schedule, schedule->position);
}

struct backlog schedule_backlog(struct schedule *schedule, uint64_t unit, unsigned step,
                                uint64_t unit_limit, uint64_t end_ns)
{
    uint64_t first_due_ns = unit < unit_limit ? schedule_due(schedule, unit) : NEVER;
    if (first_due_ns >= end_ns)
        return (struct backlog){0};

    /* Times are rounded, so the last nanosecond before the end reaches half-way to it. */
    const struct rate_segment *pace = pace_at(schedule, end_ns - 1);
    double end = position_in(pace, (double)clock_between(pace->start_ns, end_ns) - 0.5);
    uint64_t count = (uint64_t)fmin(0x1p62, fmax(1, ceil((end - schedule->position) / step)));
    count = MIN(count, (unit_limit - unit - 1) / step + 1);
    return (struct backlog){count, first_due_ns,
                            time_at(schedule, schedule->position + (double)(count - 1) * step)};
}
