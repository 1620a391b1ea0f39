/* Thresholds and stop conditions: expressions over a run's figures, such as `read.p99 < 50ms`. */
#pragma once

#include "load/result/result.h"

struct criterion;

/* The names that may stand before a dot. */
struct criterion_names {
    ARRAY_OF(const char *) ops, phases;
};

/* The lists are in `arena`, and the names stay the result's. */
struct criterion_names criterion_names_in(const struct result *result, struct arena *arena);

/* Compiles into `arena`. NULL, with the reason in `problem`, if it is wrong. */
const struct criterion *criterion_compile(const char *text, const struct criterion_names *names,
                                          struct arena *arena, struct problem *problem);

/* Whether it needs the figures of single ops. */
bool criterion_names_an_op(const struct criterion *criterion);

/* As a stop condition, over these phases together. One on an error rate does not trip before 50
 * ops, nor does one with no samples. If it trips, `why` gives its text and the values. */
bool criterion_trips(const struct criterion *criterion, const struct phase_result *phases,
                     size_t count, struct problem *why);

/* As thresholds, with the `error_rate<1%` that they imply. One with no samples is missed. Returns
 * whether all are met, and gives `result`, if that is not NULL, a verdict for each. */
bool thresholds_judge(const struct criterion *const *thresholds, size_t threshold_count,
                      const struct phase_result *phases, size_t count, struct result *result);
