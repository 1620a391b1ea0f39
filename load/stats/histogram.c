#include "load/stats/histogram.h"

#include <math.h>

enum { STEPS = 1 << HISTOGRAM_STEP_BITS };

void histogram_release(struct histogram *histogram)
{
    counts_release(&histogram->buckets);
    *histogram = (struct histogram){0};
}

unsigned histogram_bucket_of(uint64_t value_ns)
{
    if (value_ns >> HISTOGRAM_VALUE_BITS)
        return HISTOGRAM_BUCKETS - 1;
    unsigned shift = 63 - HISTOGRAM_STEP_BITS - (unsigned)__builtin_clzll(value_ns | STEPS);
    return shift * STEPS + (unsigned)(value_ns >> shift);
}

uint64_t histogram_bucket_start(unsigned bucket)
{
    return bucket < STEPS ? bucket : (uint64_t)(STEPS + bucket % STEPS) << (bucket / STEPS - 1);
}

static void account(struct histogram *histogram, uint64_t count, uint64_t min_ns, uint64_t max_ns,
                    double sum_ns)
{
    if (histogram->count == 0 || min_ns < histogram->min_ns)
        histogram->min_ns = min_ns;
    histogram->max_ns = MAX(histogram->max_ns, max_ns);
    histogram->count += count;
    histogram->sum_ns += sum_ns;
}

void histogram_record(struct histogram *histogram, uint64_t value_ns)
{
    account(histogram, 1, value_ns, value_ns, (double)value_ns);
    counts_add(&histogram->buckets, histogram_bucket_of(value_ns), 1);
}

void histogram_record_spread(struct histogram *histogram, uint64_t least_ns, uint64_t most_ns,
                             uint64_t count)
{
    if (count == 0)
        return;
    double mean_ns = ((double)least_ns + (double)most_ns) / 2;
    account(histogram, count, least_ns, most_ns, mean_ns * (double)count);

    uint64_t placed = 0, span_ns = most_ns - least_ns;
    unsigned bucket = histogram_bucket_of(least_ns), last = histogram_bucket_of(most_ns);
    for (; bucket < last; bucket++) {
        unsigned __int128 reach_ns = histogram_bucket_start(bucket + 1) - least_ns;
        uint64_t below = (uint64_t)((reach_ns * (count - 1) + span_ns - 1) / span_ns);
        counts_add(&histogram->buckets, bucket, below - placed);
        placed = below;
    }
    counts_add(&histogram->buckets, last, count - placed);
}

void histogram_merge(struct histogram *into, const struct histogram *from)
{
    if (from->count == 0)
        return;
    account(into, from->count, from->min_ns, from->max_ns, from->sum_ns);
    counts_merge(&into->buckets, &from->buckets);
}

static uint64_t greatest_in(const struct histogram *histogram, unsigned bucket)
{
    return bucket < histogram_bucket_of(histogram->max_ns) ? histogram_bucket_start(bucket + 1) - 1
                                                           : histogram->max_ns;
}

uint64_t percentile_rank(uint64_t count, double percent)
{
    /* Without the nudge, rounding would make 99.9% of 1000 values more than 999. */
    return (uint64_t)fmax(1, ceil(percent / 100 * (double)count * (1 - 0x1p-50)));
}

uint64_t histogram_percentile(const struct histogram *histogram, double percent)
{
    uint64_t rank = percentile_rank(histogram->count, percent), seen = 0;
    COUNTS_FOR_EACH(bucket, &histogram->buckets) {
        seen += bucket.count;
        if (seen >= rank)
            return greatest_in(histogram, bucket.key);
    }
    return histogram->max_ns;
}

uint64_t histogram_mean(const struct histogram *histogram)
{
    return histogram->count ? (uint64_t)(histogram->sum_ns / (double)histogram->count) : 0;
}

double histogram_top_mean(const struct histogram *histogram, unsigned coarse_bucket, double share)
{
    unsigned first = coarse_bucket << COARSE_SHIFT, end = (coarse_bucket + 1) << COARSE_SHIFT;
    double wanted = 0, taken = 0, sum_ns = 0;
    for (unsigned i = first; i < end; i++)
        wanted += share * (double)counts_get(&histogram->buckets, i);
    for (unsigned i = end; i-- > first;) {
        double count = fmin((double)counts_get(&histogram->buckets, i), wanted - taken);
        sum_ns += count * (double)greatest_in(histogram, i);
        taken += count;
    }
    return taken > 0 ? sum_ns / taken : 0;
}
