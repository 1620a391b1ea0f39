#include "load/stats/value_histogram.h"

#include "load/stats/histogram.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* The bits of a positive double rise with its value, so the exponent and the first bits of the
 * fraction make a key with as many buckets a doubling as a histogram of times has. */
enum { DROPPED_BITS = DBL_MANT_DIG - 1 - HISTOGRAM_STEP_BITS };

#define BUCKET_SPAN (UINT64_C(1) << DROPPED_BITS)

static unsigned key_of(double value, uint64_t rounding)
{
    uint64_t bits;
    memcpy(&bits, &(double){fabs(value)}, sizeof bits);
    return (unsigned)((bits + rounding) >> DROPPED_BITS);
}

double value_bucket_top(unsigned key)
{
    double value;
    memcpy(&value, &(uint64_t){(uint64_t)key << DROPPED_BITS}, sizeof value);
    return value;
}

void value_histogram_release(struct value_histogram *histogram)
{
    counts_release(&histogram->negative);
    counts_release(&histogram->positive);
    *histogram = (struct value_histogram){0};
}

static void add(struct value_histogram *histogram, double value, uint64_t rounding, uint64_t count)
{
    histogram->count += count;
    if (value == 0)
        histogram->zeros += count;
    else
        counts_add(value < 0 ? &histogram->negative : &histogram->positive, key_of(value, rounding),
                   count);
}

static void account(struct value_histogram *histogram, double min, double max, double sum)
{
    histogram->min = histogram->count ? fmin(histogram->min, min) : min;
    histogram->max = histogram->count ? fmax(histogram->max, max) : max;
    histogram->sum += sum;
}

void value_histogram_record(struct value_histogram *histogram, double value)
{
    value = fmax(-VALUE_HISTOGRAM_MOST, fmin(value, VALUE_HISTOGRAM_MOST));
    account(histogram, value, value, value);
    add(histogram, value, value > 0 ? BUCKET_SPAN - 1 : 0, 1);
}

void value_histogram_add_bucket(struct value_histogram *histogram, double top, uint64_t count)
{
    add(histogram, top, BUCKET_SPAN / 2, count);
}

void value_histogram_merge(struct value_histogram *into, const struct value_histogram *from)
{
    if (from->count == 0)
        return;
    account(into, from->min, from->max, from->sum);
    into->count += from->count;
    into->zeros += from->zeros;
    counts_merge(&into->negative, &from->negative);
    counts_merge(&into->positive, &from->positive);
}

/* Of the value at that rank, from 1, by rising magnitude. */
static double magnitude_at(const struct counts *buckets, uint64_t rank)
{
    COUNTS_FOR_EACH(bucket, buckets) {
        if (rank <= bucket.count)
            return value_bucket_top(bucket.key);
        rank -= bucket.count;
    }
    return INFINITY;
}

double value_histogram_percentile(const struct value_histogram *histogram, double percent)
{
    uint64_t rank = percentile_rank(histogram->count, percent), negatives = 0;
    COUNTS_FOR_EACH(bucket, &histogram->negative)
        negatives += bucket.count;
    double value = 0;
    if (rank <= negatives)
        value = -magnitude_at(&histogram->negative, negatives - rank + 1);
    else if (rank > negatives + histogram->zeros)
        value = magnitude_at(&histogram->positive, rank - negatives - histogram->zeros);
    return fmin(value, histogram->max);
}

double value_histogram_mean(const struct value_histogram *histogram)
{
    return histogram->sum / (double)histogram->count;
}
