/* A result's response times in HdrHistogram's log format. */
#pragma once

#include "base/text.h"
#include "load/result.h"

void hlog_write(struct text *into, const struct result *result);
