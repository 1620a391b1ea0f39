#pragma once

#include "metrics/metric.h"

/* The sum over workers and variants, in the unit recorded; a histogram's count. From any thread. */
int64_t metric_total(const struct metric *metric);
