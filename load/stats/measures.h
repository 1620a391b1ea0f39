/* The figures that a workload defines with `measure`, by name. Zeroes are empty. */
#pragma once

#include "load/stats/value_histogram.h"

#include <stddef.h>

struct measure_stats {
    char *name;
    struct value_histogram values;
};

struct measures {
    struct measure_stats *items; /* in the order of their names */
    size_t count;
};

void measures_release(struct measures *measures);

/* NULL if there is none by that name. */
const struct value_histogram *measures_find(const struct measures *measures, const char *name);

/* Adds an empty one if need be, with a copy of the name. The others may move. */
struct value_histogram *measures_get(struct measures *measures, const char *name);

void measures_merge(struct measures *into, const struct measures *from);
