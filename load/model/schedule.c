#include "load/model/schedule.h"

#include "base/clock.h"
#include "base/macros.h"
#include "base/random.h"

#include <math.h>

/* The last planned segment that has started by that time and that position. */
static const struct rate_segment *find_planned(const struct schedule *schedule, uint64_t time_ns,
                                               double position)
{
    size_t low = 0, high = schedule->planned_count - 1;
    while (low < high) {
        size_t middle = high - (high - low) / 2;
        const struct rate_segment *segment = &schedule->planned[middle];
        if (segment->start_ns <= time_ns && segment->position <= position)
            low = middle;
        else
            high = middle - 1;
    }
    return &schedule->planned[low];
}

static const struct rate_segment *pace_at(const struct schedule *schedule, uint64_t time_ns)
{
    if (time_ns >= schedule->later.start_ns)
        return &schedule->later;
    return schedule->planned_count == 0 || time_ns >= schedule->earlier.start_ns
               ? &schedule->earlier
               : find_planned(schedule, time_ns, INFINITY);
}

static const struct rate_segment *pace_of(const struct schedule *schedule, double position)
{
    if (position >= schedule->later.position)
        return &schedule->later;
    return schedule->planned_count == 0 || position >= schedule->earlier.position
               ? &schedule->earlier
               : find_planned(schedule, schedule->earlier.start_ns, position);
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

struct schedule schedule_make_staged(enum arrivals arrivals, uint64_t seed, uint64_t start_ns,
                                     const struct stages *stages, double unit_size,
                                     struct rate_segment *segments)
{
    struct schedule schedule = schedule_make(arrivals, seed, start_ns, 0, 0, 0);
    double position = 0, scale = 1 / unit_size / SECOND;
    schedule.planned = segments;
    for (const struct stage *stage = stages->items; stage < stages->items + stages->count;
         stage++) {
        double length_ns = (double)(stage->end_ns - stage->start_ns);
        if (length_ns > 0) {
            segments[schedule.planned_count++] = (struct rate_segment){
                clock_after(start_ns, stage->start_ns), position, stage->from * scale,
                (stage->to - stage->from) * scale / length_ns};
            position += (stage->from + stage->to) / 2 * length_ns / unit_size / SECOND;
        }
        schedule.earlier = schedule.later = (struct rate_segment){
            clock_after(start_ns, stage->end_ns), position, stage->to * scale, 0};
    }
    return schedule;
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
    now_ns =
        MAX(now_ns, (schedule->planned_count ? schedule->planned : &schedule->earlier)->start_ns);
    struct rate_segment next = {now_ns, schedule_position_at(schedule, now_ns), rate / SECOND, 0};
    schedule->earlier = *pace_at(schedule, now_ns);
    schedule->later = next;
}

/* A unit from before two changes is taken to have been due at the first of them. */
static uint64_t time_at(const struct schedule *schedule, double position)
{
    const struct rate_segment *pace = pace_of(schedule, position);
    double ahead = position - pace->position;
    if (ahead <= 0)
        return schedule->planned_count && pace->rate == 0 && pace->slope == 0 ? NEVER
                                                                              : pace->start_ns;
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
