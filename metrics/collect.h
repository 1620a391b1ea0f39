/* Reads every metric as a sequence of series, independent of any format. Each exposition format
 * implements a collector that receives them. */
#pragma once

#include "base/slice.h"
#include "base/text.h"
#include "metrics/catalog.h"
#include "metrics/cells.h"
#include "metrics/exemplars.h"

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
    const struct exemplar *exemplars;        /* of its classic buckets, or NULL */
};

/* NULL if that bucket has none. */
static inline const struct exemplar *series_exemplar(const struct series *series, unsigned bucket)
{
    return series->exemplars && series->exemplars[bucket].time_ns ? &series->exemplars[bucket]
                                                                  : NULL;
}

struct collector {
    /* A family's series come one after another. `series` lasts only for the call. */
    void (*take)(struct collector *collector, const struct series *series);
    /* May be NULL. Called between series with no lock held, so it may park. */
    void (*pause)(void);
};

/* These return 0 or -ENOMEM. A metric that is opened or closed meanwhile appears at most once. */
MUST_CHECK int metrics_collect(struct collector *collector);
MUST_CHECK int metrics_collect_family(struct collector *collector, enum metric_family family);

enum label_quoting { LABEL_BARE, LABEL_QUOTED };

/* Prometheus drops a whole scrape for one byte that is not UTF-8, so those are spelled out, as
 * \xff. LABEL_QUOTED also escapes what cannot stand between quotes, which it does not add. */
void label_text_add(struct text *text, struct slice value, enum label_quoting quoting);
