/* Reads every metric as a stream of series that belongs to no format. An exposition format is a
 * collector. */
#pragma once

#include "base/slice.h"
#include "metrics/catalog.h"
#include "metrics/cells.h"

struct label {
    const char *name;
    struct slice value; /* never empty; any bytes */
};

struct series {
    const struct family_info *family;
    struct label labels[MAX_METRIC_LABELS + 1];
    size_t label_count;
    double value;                            /* in the unit that the family's name gives */
    const struct distribution *distribution; /* in place of `value`, for a histogram */
};

struct collector {
    /* A family's series come one after another. `series` lasts only for the call. */
    void (*take)(struct collector *collector, const struct series *series);
    /* May be NULL. Called between series with no lock held, so it may park. */
    void (*pause)(void);
};

/* These return 0 or -ENOMEM. A metric that is opened or closed meanwhile appears at most once. */
MUST_CHECK int metrics_collect(struct collector *collector);
MUST_CHECK int metrics_collect_family(struct collector *collector, enum metric_family family);
