/* Thresholds and stop conditions: expressions over a run's figures, such as `read.p99 < 50ms`. */
#pragma once

#include "load/result/metric_ref.h"

struct threshold;

/* Compiles into `arena`. NULL, with the reason in `problem`, if it is wrong. */
const struct threshold *threshold_compile(const char *text, const struct metric_scopes *names,
                                          struct arena *arena, struct problem *problem);

/* Whether it needs the figures of single ops. */
bool threshold_names_an_op(const struct threshold *threshold);

/* As a stop condition, over these phases together. One on an error rate does not trip before 50
 * ops, nor does one with no samples. If it trips, `why` gives its text and the values. */
bool threshold_stops(const struct threshold *threshold, const struct phase_result *phases,
                     size_t count, struct problem *why);

/* Evaluates thresholds, with the `error_rate<1%` that they imply. One with no samples is missed.
 * Returns whether all are met, and adds each outcome to `result` unless that is NULL. */
bool thresholds_evaluate(const struct threshold *const *thresholds, size_t threshold_count,
                         const struct phase_result *phases, size_t count, struct result *result);
