/* Numbers of any sign and size, to within 1%. Whole numbers up to 256 are exact. Zeroes are empty.
 */
#pragma once

#include "load/stats/counts.h"

/* A greater magnitude counts as this one, so that no sum overflows. */
#define VALUE_HISTOGRAM_MOST 1e100

struct value_histogram {
    uint64_t count, zeros;
    double min, max, sum;
    struct counts negative, positive; /* by magnitude */
};

void value_histogram_release(struct value_histogram *histogram);
void value_histogram_record(struct value_histogram *histogram, double value);
void value_histogram_merge(struct value_histogram *into, const struct value_histogram *from);

/* These need a value to have been recorded. A percentile is never below the true one. */
double value_histogram_percentile(const struct value_histogram *histogram, double percent);
double value_histogram_mean(const struct value_histogram *histogram);

/* The magnitude of the greatest value in a bucket of `negative` or `positive`. */
double value_bucket_top(unsigned key);

/* Restores a bucket from its top, which may have been rounded. Leaves `min`, `max` and `sum` to the
 * caller. */
void value_histogram_add_bucket(struct value_histogram *histogram, double top, uint64_t count);
