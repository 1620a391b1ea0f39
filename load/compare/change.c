#include "load/compare/change.h"

#include "base/memory.h"

#include <math.h>

/* A percentile is known to a bucket, and what comes from counting to one op. */
static double resolution_of(const struct metric_ref *metric, struct metric_value measured)
{
    if (metric->kind == METRIC_REF_PERCENTILE)
        return (metric->measure ? fabs(measured.value) : 1) / (1 << HISTOGRAM_STEP_BITS);
    if (metric->measure || metric_ref_dimension(metric) == DIMENSION_TIME)
        return 0;
    return 1 / (double)MAX(measured.ops, 1);
}

static int read_side(const struct metric_ref *metric, const struct saved_run *runs, size_t count,
                     double *values, struct comparison *comparison, struct problem *problem)
{
    bool is_ratio = comparison->scale == SCALE_RATIO;
    for (size_t i = 0; i < count; i++) {
        const struct result *result = runs[i].result;
        struct metric_value measured =
            metric_ref_read(metric, result->phases.items, result->phases.count);
        if (isnan(measured.value) || (is_ratio && measured.value <= 0))
            return problem_set(problem, -EINVAL, "%s has no %s%s to compare", runs[i].path,
                               metric->name, is_ratio ? " above 0" : "");
        values[i] = measured.value;
        comparison->resolution = fmax(comparison->resolution, resolution_of(metric, measured));
    }
    return 0;
}

/* A measure may be 0 or negative, and so has no logarithm: its difference is taken as a share of
 * its size before. */
static int make_relative(struct metric_change *compared, struct problem *problem)
{
    struct change *change = &compared->change;
    double size = fabs(change->before);
    if (change->low == 0 && change->high == 0)
        return 0;
    if (!isfinite(100 * (change->high - change->low + fabs(change->estimate)) / size))
        return problem_set(problem, -EINVAL, "%s was 0 before, so its change is no percentage",
                           compared->metric.name);
    change->estimate /= size;
    change->low /= size;
    change->high /= size;
    return 0;
}

int metric_change_measure(struct metric_change *compared, const struct run_sets *runs, size_t among,
                          struct problem *problem)
{
    const struct metric_ref *metric = &compared->metric;
    struct comparison comparison = {
        .scale =
            metric_change_is_ratio(compared) && !metric->measure ? SCALE_RATIO : SCALE_DIFFERENCE,
        .measure_count = among,
    };
    ARENA(arena, 256);
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        size_t count = runs->sides[side].count;
        double *values = must(arena_array(&arena, count, sizeof *values));
        TRY(read_side(metric, runs->sides[side].items, count, values, &comparison, problem));
        *(side == SIDE_BEFORE ? &comparison.before : &comparison.after) =
            (struct run_values){values, count};
    }
    compared->change = change_between(&comparison);
    return metric->measure ? make_relative(compared, problem) : 0;
}
