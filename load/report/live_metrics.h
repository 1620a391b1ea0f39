/* One worker's handles on the metrics of a phase's attempts and stanzas, for the admin port. Each
 * metric is opened at first use, since most pairs of an op and an error class never occur, and
 * stays open, so that a scrape still finds a phase that has ended. Names must outlive the handles.
 */
#pragma once

#include "load/result/op_stats.h"

struct live_metrics;

struct live_metrics *live_metrics_create(const char *phase, size_t op_count);

/* NULL is allowed. */
void live_metrics_destroy(struct live_metrics *metrics);

void live_metrics_add_attempt(struct live_metrics *metrics, unsigned op_index, const char *op,
                              const struct sample *sample);

/* From then on, the events that are added to `stats`, which are the op's, are exported too. */
void live_metrics_count_in_flight(struct live_metrics *metrics, unsigned op_index, const char *op,
                                  struct op_stats *stats, int change);

void live_metrics_add_stanza(struct live_metrics *metrics, const char *journey,
                             enum stanza_result result, uint64_t duration_ns);
