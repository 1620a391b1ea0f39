/* Counters, gauges and histograms.
 *
 * A metric is one family of the catalog with values for its labels. Each worker records into cells
 * of its own, made when it first does: no lock, no atomic read-modify-write, no shared cache line.
 * A scrape adds the workers' cells up. Nothing here parks. */
#pragma once

#include "base/list.h"
#include "base/slice.h"
#include "metrics/catalog.h"

#include <stdint.h>

struct metric;

/* Says how many workers will record; the default is one. Call it while nothing records or reads.
 * Metrics that are already open keep their counts. */
void metrics_set_workers(unsigned count);

/* Finds or makes the metric. `values` has one string for each of the family's labels, and is
 * copied. A metric that is opened twice is shared, and keeps its counts until the last close.
 * Takes a lock, so it is for set-up, from any thread. */
struct metric *metric_open(enum metric_family family, const char *const *values);

#define METRIC_OPEN(family, ...) metric_open(family, (const char *const[]){__VA_ARGS__})

/* No worker may be recording through this reference. NULL is allowed. */
void metric_close(struct metric *metric);

/* Workers only. For a counter or a gauge; a gauge may be raised on one worker and lowered on
 * another. Families in seconds take nanoseconds. */
void metric_add(struct metric *metric, int64_t amount);

/* Workers only. Adds one to a counter whose family has a variant label. */
void metric_count(struct metric *metric, unsigned variant);

/* Workers only. For a histogram. */
void metric_observe(struct metric *metric, uint64_t duration_ns);

/* From any thread. Names the trace behind a duration that a histogram has observed. */
void metric_set_exemplar(struct metric *metric, uint64_t duration_ns, struct slice trace_id);

/* From any thread. For a gauge, or a counter kept elsewhere, that metric_add never touches.
 * Families in seconds take nanoseconds. */
void metric_set(struct metric *metric, double value);

/* A gauge whose value is read when it is collected. Several may be open for the same labels, as
 * during a reload: the newest that does not give NAN counts, and with none there is no series.
 * The caller supplies the storage. */
struct observed_gauge {
    double (*read)(struct observed_gauge *gauge); /* on any worker, and under a lock */
    struct metric *metric;
    struct link link;
};

void observed_gauge_open(struct observed_gauge *gauge, enum metric_family family,
                         const char *const *values, double (*read)(struct observed_gauge *gauge));
void observed_gauge_close(struct observed_gauge *gauge);
