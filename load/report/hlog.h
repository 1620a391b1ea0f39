/* A result's response times in HdrHistogram's log format, in nanoseconds. Each phase is an untagged
 * interval, followed by one for each of its ops, tagged with the op's name. */
#pragma once

#include "base/text.h"
#include "load/result/result.h"

/* If memory runs out, `into` is marked as failed. */
void hlog_write(struct text *into, const struct result *result);
