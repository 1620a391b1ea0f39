#include "load/stats/series.h"

#include "base/clock.h"
#include "base/memory.h"

void series_release(struct series *series)
{
    for (unsigned i = 0; i < series->count; i++)
        counts_release(&series->points[i].buckets);
    free(series->points);
    *series = (struct series){0};
}

/* There is room for the next power of two. */
struct series_point *series_append(struct series *series)
{
    unsigned count = series->count++;
    if ((count & (count - 1)) == 0)
        series->points =
            must(reallocarray(series->points, MAX(2 * count, 1U), sizeof *series->points));
    series->points[count] = (struct series_point){0};
    return &series->points[count];
}

static void add_point(struct series_point *into, const struct series_point *from)
{
    into->asked.user_seconds += from->asked.user_seconds;
    into->asked.due_ops += from->asked.due_ops;
    into->ok += from->ok;
    into->failed += from->failed;
    into->response_max_ns = MAX(into->response_max_ns, from->response_max_ns);
    into->response_sum_ns += from->response_sum_ns;
    counts_merge(&into->buckets, &from->buckets);
}

static void coarsen(struct series *series)
{
    for (unsigned i = 1; i < series->count; i++) {
        add_point(&series->points[i / 2], &series->points[i]);
        counts_release(&series->points[i].buckets);
        series->points[i] = (struct series_point){0};
    }
    series->count = (series->count + 1) / 2;
    series->doublings++;
}

static struct series_point *point_at(struct series *series, uint64_t second)
{
    while (second >> series->doublings >= SERIES_POINTS)
        coarsen(series);
    unsigned index = (unsigned)(second >> series->doublings);
    while (series->count <= index)
        series_append(series);
    return &series->points[index];
}

void series_record(struct series *series, uint64_t elapsed_ns, bool ok, uint64_t response_ns)
{
    struct series_point *point = point_at(series, elapsed_ns / SECOND);
    *(ok ? &point->ok : &point->failed) += 1;
    point->response_max_ns = MAX(point->response_max_ns, response_ns);
    point->response_sum_ns += (double)response_ns;
    counts_add(&point->buckets, coarse_bucket_of(response_ns), 1);
}

void series_record_load(struct series *series, uint64_t from_ns, uint64_t to_ns, double users,
                        double rate)
{
    while (from_ns < to_ns) {
        uint64_t second = from_ns / SECOND, end_ns = MIN(to_ns, (second + 1) * SECOND);
        struct series_point *point = point_at(series, second);
        double seconds = (double)(end_ns - from_ns) / SECOND;
        point->asked.user_seconds += users * seconds;
        point->asked.due_ops += rate * seconds;
        from_ns = end_ns;
    }
}

void series_merge_at(struct series *into, const struct series *from, uint64_t offset_ns)
{
    uint64_t first = (offset_ns + SECOND / 2) / SECOND;
    into->lacks_asked |= from->lacks_asked;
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
    COUNTS_FOR_EACH(bucket, &point->buckets) {
        double count = 100 * (double)bucket.count;
        if (rank <= count && bucket.key < COARSE_BUCKETS - 1) {
            uint64_t start_ns = coarse_bucket_start(bucket.key);
            uint64_t end_ns = MIN(coarse_bucket_start(bucket.key + 1), point->response_max_ns);
            return start_ns + (uint64_t)((double)clock_between(start_ns, end_ns) * (rank / count));
        }
        rank -= count;
    }
    return point->response_max_ns;
}
