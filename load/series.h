/* What ended in each second of a run. When the points run out, neighbours are joined and each then
 * stands for twice as long, so the memory is fixed. Zeroes are an empty series. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { SERIES_POINTS = 4096 };

struct series_point {
    uint64_t ok, failed;
    uint64_t response_max_ns;
    double response_sum_ns;
};

struct series {
    unsigned doublings; /* a point stands for 1 << doublings seconds */
    unsigned count;
    struct series_point points[SERIES_POINTS];
};

void series_record(struct series *series, uint64_t elapsed_ns, bool ok, uint64_t response_ns);
void series_merge(struct series *into, const struct series *from);
