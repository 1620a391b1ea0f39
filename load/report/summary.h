/* A run in words and tables, for people. */
#pragma once

#include "base/text.h"
#include "config/value/units.h"
#include "load/result/result.h"

void summary_write_result(struct text *into, const struct result *result);

/* Percentiles, ever closer to 100 for as long as there are ops to tell them apart. */
void summary_write_spectrum(struct text *into, const struct op_stats *stats);

/* To a tenth, or to three digits if it is small: 60, 45.3, 0.125. */
struct quantity target_rate_format(double rate);
