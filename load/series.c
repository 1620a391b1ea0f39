#include "load/series.h"

#include "base/clock.h"
#include "base/macros.h"

static void add_point(struct series_point *into, struct series_point from)
{
    into->ok += from.ok;
    into->failed += from.failed;
    into->response_max_ns = MAX(into->response_max_ns, from.response_max_ns);
    into->response_sum_ns += from.response_sum_ns;
}

static void coarsen(struct series *series)
{
    for (unsigned i = 1; i < series->count; i++) {
        add_point(&series->points[i / 2], series->points[i]);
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
    series->count = MAX(series->count, index + 1);
    return &series->points[index];
}

void series_record(struct series *series, uint64_t elapsed_ns, bool ok, uint64_t response_ns)
{
    add_point(point_at(series, elapsed_ns / SECOND),
              (struct series_point){ok, !ok, response_ns, (double)response_ns});
}

void series_merge(struct series *into, const struct series *from)
{
    while (into->doublings < from->doublings)
        coarsen(into);
    for (unsigned i = 0; i < from->count; i++)
        add_point(point_at(into, (uint64_t)i << from->doublings), from->points[i]);
}
