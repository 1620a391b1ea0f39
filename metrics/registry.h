/* The metrics that are open. Private to metrics/. */
#pragma once

#include "base/list.h"
#include "metrics/cells.h"
#include "metrics/exemplars.h"
#include "metrics/metric.h"

#include <stdatomic.h>

struct metric {
    struct cells cells;
    exemplars_link exemplars;
    _Atomic double set_value;
    enum metric_family family;
    atomic_bool is_observed;

    /* Under the registry's lock. */
    unsigned references;
    struct link in_family, in_table;
    struct list observers; /* the newest first */

    uint64_t hash;
    const char *values[MAX_METRIC_LABELS]; /* these point into `strings` */
    char strings[];
};

/* The family's metrics, oldest first. The caller closes each, and frees the array.
 * Returns NULL if memory ran out. */
struct metric **registry_open_family(enum metric_family family, size_t *count);

/* The value of a metric that is observed, or NAN. */
double registry_observe(const struct metric *metric);
