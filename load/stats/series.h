/* What ended in each second of a run. When the points run out, neighbours are joined and each then
 * stands for twice as long, so the memory is bounded. Zeroes are an empty series. */
#pragma once

#include "load/stats/histogram.h"

#include <stdbool.h>

enum { SERIES_POINTS = 1024 };

struct series_point {
    uint64_t ok, failed;
    uint64_t response_max_ns;
    double response_sum_ns;
    struct counts buckets; /* coarse ones, of response times */
    struct load_area {
        double user_seconds, due_ops;
    } asked;
};

struct series {
    unsigned doublings; /* a point stands for 1 << doublings seconds */
    unsigned count;
    struct series_point *points;
    bool lacks_asked; /* some of it is from a file that does not say what load was asked for */
};

/* Leaves it empty. */
void series_release(struct series *series);

/* Adds an empty point at the end. There must be fewer than SERIES_POINTS. */
struct series_point *series_append(struct series *series);

void series_record(struct series *series, uint64_t elapsed_ns, bool ok, uint64_t response_ns);

/* So many users were there, and so many ops a second were due, between the two times. */
void series_record_load(struct series *series, uint64_t from_ns, uint64_t to_ns, double users,
                        double rate);

/* `from` began `offset_ns` after `into`, which counts to the nearest second. */
void series_merge_at(struct series *into, const struct series *from, uint64_t offset_ns);

static inline void series_merge(struct series *into, const struct series *from)
{
    series_merge_at(into, from, 0);
}

/* Within 12.5%; 0 if no op ended. */
uint64_t series_point_percentile(const struct series_point *point, double percent);
