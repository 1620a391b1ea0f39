#include "load/series.h"

#include "base/clock.h"

#include <string.h>

static void add_point(struct series_point *into, const struct series_point *from)
{
    if (from->ok + from->failed == 0)
        return;
    into->ok += from->ok;
    into->failed += from->failed;
    into->response_max_ns = MAX(into->response_max_ns, from->response_max_ns);
    into->response_sum_ns += from->response_sum_ns;
    for (unsigned i = 0; i < COARSE_BUCKETS; i++)
        into->buckets[i] += from->buckets[i];
}

static void coarsen(struct series *series)
{
    for (unsigned i = 1; i < series->count; i++) {
        add_point(&series->points[i / 2], &series->points[i]);
        memset(&series->points[i], 0, sizeof series->points[i]);
    }
    series->count = (series->count + 1) / 2;
    series->doublings++;
}

static struct series_point *point_at(struct series *series, uint64_t second)
{
    while (second >> series->doublings >= SERIES_POINTS)
        coarsen(series);
    unsigned index = (unsigned)(second >> series->doublings);
    series->count = MAX(series->count, index + 1);
    return &series->points[index];
}

void series_record(struct series *series, uint64_t elapsed_ns, bool ok, uint64_t response_ns)
{
    struct series_point *point = point_at(series, elapsed_ns / SECOND);
    *(ok ? &point->ok : &point->failed) += 1;
    point->response_max_ns = MAX(point->response_max_ns, response_ns);
    point->response_sum_ns += (double)response_ns;
    point->buckets[coarse_bucket_of(response_ns)]++;
}

void series_clear(struct series *series)
{
    memset(series->points, 0, series->count * sizeof *series->points);
    series->count = series->doublings = 0;
}

void series_merge_at(struct series *into, const struct series *from, uint64_t offset_ns)
{
    uint64_t first = (offset_ns + SECOND / 2) / SECOND;
    while (into->doublings < from->doublings)
        coarsen(into);
    for (unsigned i = 0; i < from->count; i++)
        add_point(point_at(into, first + ((uint64_t)i << from->doublings)), &from->points[i]);
}

/* The values in a bucket are taken to be spread evenly, so that a curve has no steps. */
uint64_t series_point_percentile(const struct series_point *point, double percent)
{
    /* In hundredths of an op, which are exact: the same mix of times gives the same answer, however
     * many ops there are. */
    double rank = percent * (double)(point->ok + point->failed);
    for (unsigned i = 0; i < COARSE_BUCKETS - 1; i++) {
        double count = 100 * (double)point->buckets[i];
        if (count > 0 && rank <= count) {
            uint64_t start_ns = coarse_bucket_start(i);
            uint64_t end_ns = MIN(coarse_bucket_start(i + 1), point->response_max_ns);
            return start_ns + (uint64_t)((double)clock_between(start_ns, end_ns) * (rank / count));
        }
        rank -= count;
    }
    return point->response_max_ns;
}
