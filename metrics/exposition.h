/* The metrics as a scraper reads them. */
#pragma once

#include "base/text.h"

#define PROMETHEUS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* Adds every metric to `text` in the Prometheus text format; `text->failed` says if memory ran out.
 * `pause` may be NULL. It is called between series with no lock held, so it may park, and metrics
 * may be opened and closed meanwhile. */
void metrics_write_prometheus(struct text *text, void (*pause)(void));
