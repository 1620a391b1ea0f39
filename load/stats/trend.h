/* Whether response times keep rising through a phase, as they do while a backlog grows. It compares
 * the ops that were due in each quarter of the phase. Zeroes are empty. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { TREND_QUARTERS = 4 };

struct trend {
    struct trend_quarter {
        double count, sum_ns, squares;
    } quarters[TREND_QUARTERS];
};

/* For an op that was due `due_ns` into a phase of `duration_ns`. */
void trend_record(struct trend *trend, uint64_t due_ns, uint64_t duration_ns, uint64_t response_ns);
void trend_merge(struct trend *into, const struct trend *from);

/* False unless each quarter has `least_count` ops, which must be 2 or more. */
bool trend_is_rising(const struct trend *trend, uint64_t duration_ns, unsigned least_count);
