/* The summary's lines on ops that failed or were skipped. */
#pragma once

#include "base/text.h"
#include "load/result/result.h"

void summary_add_errors(struct text *into, const struct result *result);
void summary_add_skips(struct text *into, const struct result *result);
