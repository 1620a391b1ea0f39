/* How one figure differs between the two sides. */
#pragma once

#include "load/compare/runs.h"
#include "load/result/metric_ref.h"
#include "load/stats/significance.h"

struct metric_change {
    struct metric_ref metric;
    struct change change;
};

/* Error rates are often 0, so they change by points; all else changes by a ratio. */
static inline bool metric_change_is_ratio(const struct metric_change *compared)
{
    return compared->metric.kind != METRIC_REF_ERROR_RATE;
}

/* Sets `change`, for one of `among` figures that share the rate of false alarms. Returns -EINVAL if
 * some run lacks the figure, or its change is no percentage of anything. */
MUST_CHECK int metric_change_measure(struct metric_change *compared, const struct run_sets *runs,
                                     size_t among, struct problem *problem);
