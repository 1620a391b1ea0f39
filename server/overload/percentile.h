/* One quantile of recent durations, to within a tenth and never below. It follows a change within
 * some thousand samples. For one worker; zeroes are empty. */
#pragma once

#include <stdint.h>

enum { PERCENTILE_BUCKETS = 256 };

struct percentile {
    uint64_t value_ns; /* 0 until there are enough samples */
    uint32_t total, unseen;
    uint32_t counts[PERCENTILE_BUCKETS];
};

void percentile_add(struct percentile *percentile, double quantile, uint64_t duration_ns);
