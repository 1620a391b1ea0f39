#include "load/result.h"

#include "base/clock.h"
#include "base/memory.h"
#include "load/warnings.h"

static uint64_t time_until(const struct figures *figures, uint64_t last_ns)
{
    uint64_t taken_ns = clock_between(figures->start_ns, last_ns);
    return MAX(figures->planned_ns, taken_ns);
}

static double rate_of(uint64_t count, uint64_t duration_ns)
{
    return duration_ns ? (double)count * (double)SECOND / (double)duration_ns : 0;
}

uint64_t figures_duration(const struct figures *figures)
{
    return time_until(figures, MAX(figures->tally.last_sent_ns, figures->tally.last_ended_ns));
}

double figures_sent_rate(const struct figures *figures)
{
    uint64_t sending_ns = figures->target_rate > 0
                              ? time_until(figures, figures->tally.last_sent_ns)
                              : figures_duration(figures);
    return rate_of(tally_sent(&figures->tally), sending_ns);
}

double figures_ok_rate(const struct figures *figures)
{
    return rate_of(figures->tally.ok, figures_duration(figures));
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
    free(phase->ops.items);
}

struct result *result_create(const struct workload *workload)
{
    struct result *result = must(calloc(1, sizeof *result));
    result->phases.items = must(calloc(workload->phases.count + 1, sizeof *result->phases.items));
    result->shard = workload->shard;
    result->shard_count = workload->shard_count;
    result->depth = workload->depth;
    result->is_h2 = workload_is_h2(workload);
    return result;
}

void result_destroy(struct result *result)
{
    for (size_t i = 0; i < result->phases.count; i++)
        phase_result_release(&result->phases.items[i]);
    free(result->phases.items);
    free(result->stops.items);
    free(result->verdicts.items);
    free(result->trials.items);
    json_decref(result->settings);
    arena_release(&result->arena);
    free(result);
}

void result_add_phase(struct result *result, struct phase_result *phase)
{
    result->phases.items[result->phases.count++] = *phase;
}

#define APPEND(array, ...)                                                               \
    do {                                                                                 \
        (array).items =                                                                  \
            must(reallocarray((array).items, (array).count + 1, sizeof *(array).items)); \
        (array).items[(array).count++] = (typeof(*(array).items)){__VA_ARGS__};          \
    } while (0)

static const char *keep(struct result *result, const char *string)
{
    return must(arena_string(&result->arena, slice_of(string)));
}

void result_add_stop(struct result *result, const char *phase, const char *text, bool fails)
{
    APPEND(result->stops, keep(result, phase), keep(result, text), fails);
}

void result_add_verdict(struct result *result, const char *threshold, const char *values, bool met)
{
    APPEND(result->verdicts, keep(result, threshold), keep(result, values), met);
}

void result_add_trial(struct result *result, double rate, const struct figures *figures, bool met)
{
    const struct histogram *response = &figures->tally.response;
    APPEND(result->trials, rate, figures_ok_rate(figures), tally_error_rate(&figures->tally),
           histogram_percentile(response, 50), histogram_percentile(response, 90),
           histogram_percentile(response, 99), met);
}

void result_conclude(struct result *result)
{
    double asked = 0;
    for (size_t i = 0; i < result->phases.count; i++) {
        const struct figures *phase = &result->phases.items[i].all;
        tally_merge(&result->all.tally, &phase->tally);
        result->all.planned_ns = MAX(result->all.planned_ns, phase->start_ns + phase->planned_ns);
        asked += phase->target_rate * (double)phase->planned_ns;
    }
    if (result->phases.count == 1) {
        result->all.start_ns = result->phases.items[0].all.start_ns;
        result->all.planned_ns = result->phases.items[0].all.planned_ns;
        result->all.target_rate = result->phases.items[0].all.target_rate;
    } else if (asked > 0) {
        result->all.target_rate = asked / (double)result->all.planned_ns;
    }
    if (result->outcome < OUTCOME_FAILED && result->all.tally.ok == 0)
        result->outcome = OUTCOME_FAILED;
    warnings_add(result);
}

bool result_meets_thresholds(const struct result *result)
{
    for (size_t i = 0; i < result->verdicts.count; i++)
        if (!result->verdicts.items[i].met)
            return false;
    return true;
}

const char *outcome_name(enum outcome outcome)
{
    static const char *const names[] = {"completed", "stopped", "failed", "interrupted"};
    return names[outcome];
}
