/* Durations, to within 1%. The buckets are HdrHistogram's for two significant
 * digits and a unit of one nanosecond, so merging and exporting lose nothing. Zeroes are empty. */
#pragma once

#include "load/stats/counts.h"

enum {
    HISTOGRAM_DIGITS = 2,
    HISTOGRAM_STEP_BITS = 7,   /* 128 buckets a doubling */
    HISTOGRAM_VALUE_BITS = 47, /* 39 hours; the last bucket takes whatever is longer */
    HISTOGRAM_BUCKETS = (HISTOGRAM_VALUE_BITS - HISTOGRAM_STEP_BITS + 1) << HISTOGRAM_STEP_BITS,
};

struct histogram {
    uint64_t count, min_ns, max_ns;
    double sum_ns;
    struct counts buckets;
};

void histogram_release(struct histogram *histogram);

unsigned histogram_bucket_of(uint64_t value_ns);

/* The least value that falls in the bucket. */
uint64_t histogram_bucket_start(unsigned bucket);

/* For where there are many distributions: 16 buckets taken as one, which leaves 8 a doubling. */
enum { COARSE_SHIFT = 4, COARSE_BUCKETS = HISTOGRAM_BUCKETS >> COARSE_SHIFT };

static inline unsigned coarse_bucket_of(uint64_t value_ns)
{
    return histogram_bucket_of(value_ns) >> COARSE_SHIFT;
}

static inline uint64_t coarse_bucket_start(unsigned bucket)
{
    return histogram_bucket_start(bucket << COARSE_SHIFT);
}

void histogram_record(struct histogram *histogram, uint64_t value_ns);

/* Records `count` values, evenly spaced from the least to the most, in a time that does not depend
 * on how many they are. */
void histogram_record_spread(struct histogram *histogram, uint64_t least_ns, uint64_t most_ns,
                             uint64_t count);

void histogram_merge(struct histogram *into, const struct histogram *from);

/* Which of `count` rising values is the percentile, from 1. */
uint64_t percentile_rank(uint64_t count, double percent);

/* These give 0 for an empty histogram. A percentile is never below the true one. */
uint64_t histogram_percentile(const struct histogram *histogram, double percent);
uint64_t histogram_mean(const struct histogram *histogram);

/* The mean of the greatest `share` of the values in a coarse bucket, each rounded up as a
 * percentile is; 0 if it has none. */
double histogram_top_mean(const struct histogram *histogram, unsigned coarse_bucket, double share);
