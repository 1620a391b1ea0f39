#include "server/overload/percentile.h"

#include "base/clock.h"
#include "base/macros.h"

#include <math.h>

enum { BUCKETS_A_DOUBLING = 8, FEWEST_SAMPLES = 20, REFRESH_EVERY = 10, TAIL_SAMPLES_KEPT = 50 };

static uint64_t find(const struct percentile *percentile, double quantile)
{
    unsigned bucket = 0;
    for (double rank = quantile * percentile->total; (rank -= percentile->counts[bucket]) > 0;)
        bucket++;
    return (uint64_t)(exp2((bucket + 1.0) / BUCKETS_A_DOUBLING) * MICROSECOND);
}

static void forget_half(struct percentile *percentile)
{
    percentile->total = 0;
    for (unsigned i = 0; i < PERCENTILE_BUCKETS; i++)
        percentile->total += percentile->counts[i] /= 2;
}

void percentile_add(struct percentile *percentile, double quantile, uint64_t duration_ns)
{
    double place = log2(fmax(1, (double)duration_ns / MICROSECOND)) * BUCKETS_A_DOUBLING;
    percentile->counts[MIN((unsigned)place, PERCENTILE_BUCKETS - 1)]++;
    percentile->total++;
    if (++percentile->unseen < REFRESH_EVERY || percentile->total < FEWEST_SAMPLES)
        return;
    percentile->unseen = 0;
    percentile->value_ns = find(percentile, quantile);
    if (percentile->total * (1 - quantile) > TAIL_SAMPLES_KEPT &&
        percentile->total > PERCENTILE_BUCKETS)
        forget_half(percentile);
}
