#include "load/result/result.h"

#include "base/clock.h"
#include "load/util/array.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/utsname.h>

static uint64_t time_until(const struct period_stats *figures, uint64_t last_ns)
{
    uint64_t taken_ns = clock_between(figures->start_ns, last_ns);
    return MAX(figures->planned_ns, taken_ns);
}

static double rate_of(uint64_t count, uint64_t duration_ns)
{
    return duration_ns ? (double)count * (double)SECOND / (double)duration_ns : 0;
}

uint64_t period_stats_duration(const struct period_stats *figures)
{
    return time_until(figures, MAX(figures->stats.last_sent_ns, figures->stats.last_ended_ns));
}

uint64_t period_stats_sending_time(const struct period_stats *figures)
{
    if (figures->sending_ns > 0)
        return figures->sending_ns;
    return figures->target_rate > 0 ? time_until(figures, figures->stats.last_sent_ns)
                                    : period_stats_duration(figures);
}

double period_stats_sent_rate(const struct period_stats *figures)
{
    return rate_of(op_stats_sent(&figures->stats), period_stats_sending_time(figures));
}

uint64_t period_stats_streaming_time(const struct period_stats *figures)
{
    return MAX(period_stats_duration(figures),
               time_until(figures, figures->stats.last_streamed_ns));
}

double period_stats_event_rate(const struct period_stats *figures)
{
    return rate_of(op_stats_events(&figures->stats), period_stats_streaming_time(figures));
}

double period_stats_ok_rate(const struct period_stats *figures)
{
    return rate_of(figures->stats.ok, period_stats_duration(figures));
}

static int by_journey_name(const void *name, const void *journey)
{
    return strcmp(name, ((const struct journey_stats *)journey)->name);
}

struct op_stats *journey_list_find(const struct journey_list *list, const char *name)
{
    struct journey_stats *found =
        list->count ? bsearch(name, list->items, list->count, sizeof *found, by_journey_name)
                    : NULL;
    return found ? &found->stats : NULL;
}

struct op_stats *journey_list_get(struct journey_list *list, const char *name)
{
    struct op_stats *found = journey_list_find(list, name);
    if (found)
        return found;
    list->items = must(reallocarray(list->items, list->count + 1, sizeof *list->items));
    size_t at = list->count++;
    for (; at > 0 && strcmp(name, list->items[at - 1].name) < 0; at--)
        list->items[at] = list->items[at - 1];
    list->items[at] = (struct journey_stats){.name = name};
    return &list->items[at].stats;
}

void journey_list_merge(struct journey_list *into, const struct journey_list *from)
{
    for (size_t i = 0; i < from->count; i++)
        op_stats_merge(journey_list_get(into, from->items[i].name), &from->items[i].stats);
}

void journey_list_release(struct journey_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        op_stats_release(&list->items[i].stats);
    free(list->items);
}

void phase_result_init(struct phase_result *phase, const char *name, size_t op_count)
{
    memset(phase, 0, sizeof *phase);
    phase->name = name;
    phase->ops.items = must(calloc(op_count + 1, sizeof *phase->ops.items));
    phase->ops.count = op_count;
}

void phase_result_release(struct phase_result *phase)
{
    for (size_t i = 0; i < phase->ops.count; i++)
        op_stats_release(&phase->ops.items[i].figures.stats);
    free(phase->ops.items);
    journey_list_release(&phase->journeys);
    op_stats_release(&phase->all.stats);
}

struct result *result_create(const struct workload *workload)
{
    struct result *result = must(calloc(1, sizeof *result));
    result->phases.items = must(calloc(workload->phases.count + 1, sizeof *result->phases.items));
    result->workload = workload;
    result->shard = workload->shard;
    result->shard_count = workload->shard_count;
    result->depth = workload->depth;
    result->is_multiplexed = workload_is_multiplexed(workload);
    return result;
}

void result_destroy(struct result *result)
{
    for (size_t i = 0; i < result->phases.count; i++)
        phase_result_release(&result->phases.items[i]);
    free(result->phases.items);
    op_stats_release(&result->all.stats);
    series_release(&result->series);
    free(result->stops.items);
    free(result->controls.items);
    free(result->threshold_results.items);
    free(result->trials.items);
    free(result->parts.items);
    replay_stats_destroy(result->replay);
    json_decref(result->settings);
    json_decref(result->document);
    arena_release(&result->arena);
    free(result);
}

void result_add_phase(struct result *result, struct phase_result *phase)
{
    result->phases.items[result->phases.count++] = *phase;
}

static const char *keep(struct result *result, const char *string)
{
    return must(arena_string(&result->arena, slice_of(string)));
}

void result_add_stop(struct result *result, const char *phase, const char *text, bool fails)
{
    *PUSH(result->stops) = (struct result_stop){keep(result, phase), keep(result, text), fails};
}

void result_add_threshold(struct result *result, const char *threshold, const char *values,
                          bool met)
{
    *PUSH(result->threshold_results) =
        (struct threshold_result){keep(result, threshold), keep(result, values), met};
}

void result_add_control(struct result *result, struct control_change change)
{
    change.phase = keep(result, change.phase);
    change.control = keep(result, change.control);
    *PUSH(result->controls) = change;
}

void result_add_trial(struct result *result, struct search_trial trial)
{
    *PUSH(result->trials) = trial;
}

void result_add_part(struct result *result, struct result_part part)
{
    part.host = keep(result, part.host);
    *PUSH(result->parts) = part;
}

struct phase_result *result_new_phase(struct result *result, const char *name, size_t op_count)
{
    struct phase_result *phase = PUSH(result->phases);
    phase_result_init(phase, name, op_count);
    return phase;
}

void result_warn(struct result *result, const char *code, const char *format, ...)
{
    for (size_t i = 0; i < result->warning_count; i++)
        if (strcmp(result->warnings[i].code, code) == 0)
            return;
    if (result->warning_count == WARNING_LIMIT)
        return;
    struct result_warning *warning = &result->warnings[result->warning_count++];
    warning->code = code;
    va_list values;
    va_start(values, format);
    (void)vsnprintf(warning->problem.text, sizeof warning->problem.text, format, values);
    va_end(values);
}

struct interval {
    uint64_t start_ns, end_ns;
};

static int by_start(const void *a, const void *b)
{
    uint64_t a_ns = ((const struct interval *)a)->start_ns,
             b_ns = ((const struct interval *)b)->start_ns;
    return (a_ns > b_ns) - (a_ns < b_ns);
}

/* For how long any phase was within that time of its start. Phases may overlap, or have gaps. */
static uint64_t time_covered(const struct result *result,
                             uint64_t (*time_of)(const struct period_stats *))
{
    size_t count = result->phases.count;
    struct interval *intervals = must(calloc(count + 1, sizeof *intervals));
    for (size_t i = 0; i < count; i++) {
        const struct period_stats *phase = &result->phases.items[i].all;
        intervals[i] = (struct interval){phase->start_ns, phase->start_ns + time_of(phase)};
    }
    qsort(intervals, count, sizeof *intervals, by_start);
    uint64_t covered_ns = 0, reached_ns = 0;
    for (size_t i = 0; i < count; i++) {
        covered_ns += clock_between(MAX(intervals[i].start_ns, reached_ns), intervals[i].end_ns);
        reached_ns = MAX(reached_ns, intervals[i].end_ns);
    }
    free(intervals);
    return covered_ns;
}

static uint64_t planned_time(const struct period_stats *figures)
{
    return figures->planned_ns;
}

/* A run has a target only if all of its phases have one. */
static void add_up_rates(struct result *result)
{
    double asked = 0;
    for (size_t i = 0; i < result->phases.count; i++) {
        const struct period_stats *phase = &result->phases.items[i].all;
        if (phase->target_rate == 0)
            return;
        asked += phase->target_rate * (double)phase->planned_ns;
    }
    if (asked > 0) {
        result->all.target_rate = asked / (double)time_covered(result, planned_time);
        result->all.sending_ns = time_covered(result, period_stats_sending_time);
    }
}

static void add_up_phases(struct result *result)
{
    for (size_t i = 0; i < result->phases.count; i++) {
        const struct period_stats *phase = &result->phases.items[i].all;
        op_stats_merge(&result->all.stats, &phase->stats);
        result->all.planned_ns = MAX(result->all.planned_ns, phase->start_ns + phase->planned_ns);
    }
    if (result->phases.count == 1) {
        result->all.start_ns = result->phases.items[0].all.start_ns;
        result->all.planned_ns = result->phases.items[0].all.planned_ns;
        result->all.sending_ns = result->phases.items[0].all.sending_ns;
        result->all.target_rate = result->phases.items[0].all.target_rate;
    } else {
        add_up_rates(result);
    }
}

void result_finish(struct result *result)
{
    struct utsname system = {0};
    uname(&system);
    result_add_part(result,
                    (struct result_part){result->shard, result->started_at_ns, system.nodename});
    add_up_phases(result);
    if (result->outcome < OUTCOME_FAILED && result->all.stats.ok == 0)
        result->outcome = OUTCOME_FAILED;
}

double result_point_seconds(const struct result *result, unsigned index)
{
    uint64_t interval_ns = (uint64_t)SECOND << result->series.doublings;
    uint64_t end_ns = result->all.start_ns + period_stats_duration(&result->all);
    return (double)MIN(interval_ns, clock_between(index * interval_ns, end_ns)) / SECOND;
}

bool result_meets_thresholds(const struct result *result)
{
    for (size_t i = 0; i < result->threshold_results.count; i++)
        if (!result->threshold_results.items[i].met)
            return false;
    return true;
}

const char *outcome_name(enum run_outcome outcome)
{
    static const char *const names[] = {"completed", "stopped", "failed", "interrupted"};
    return names[outcome];
}
