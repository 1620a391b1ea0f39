/* The metrics as a scraper reads them. */
#pragma once

#include "base/text.h"

#define PROMETHEUS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* Each adds every metric to `text`; `text->failed` says if memory ran out.
 * `pause` may be NULL. It is called between series with no lock held, so it may park, and metrics
 * may be opened and closed meanwhile. */
void metrics_write_prometheus(struct text *text, void (*pause)(void));
void metrics_write_openmetrics(struct text *text, void (*pause)(void));

/* Delimited MetricFamily messages. Histograms have native buckets beside the classic ones. */
void metrics_write_protobuf(struct text *text, void (*pause)(void));
