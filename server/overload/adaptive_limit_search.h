/* The half of the limiter that decides which load to try next, from what cohorts have shown. */
#pragma once

#include "server/overload/adaptive_limit.h"

/* When the upstream has first fallen behind, with a request that took `latency`. */
void search_begin(struct adaptive_limit *limiter, double now, double latency);

/* Each of these ends the present cohort, and begins the next. */
void search_take_reading(struct adaptive_limit *limiter, struct reading reading, double now);
void search_try_load(struct adaptive_limit *limiter, int stage, double load);

/* The load to allow: the cohort's, or a safer one while its last members are awaited. */
unsigned search_load(const struct adaptive_limit *limiter, double now);

static inline bool cohort_is_collapsing(const struct cohort *cohort)
{
    return cohort->abandoned > cohort->answered * 2;
}
