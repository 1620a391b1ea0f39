/* A run in words and tables, for people. */
#pragma once

#include "base/text.h"
#include "load/result/result.h"

void summary_write_result(struct text *into, const struct result *result);
