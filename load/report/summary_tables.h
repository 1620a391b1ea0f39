/* The tables of a summary. Each begins with a blank line, and is left out if it is empty. */
#pragma once

#include "base/text.h"
#include "config/value/units.h"
#include "load/result/result.h"

void summary_add_latencies(struct text *into, const struct result *result);
void summary_add_phases(struct text *into, const struct result *result);
void summary_add_streams(struct text *into, const struct result *result);
void summary_add_journeys(struct text *into, const struct result *result);
void summary_add_measures(struct text *into, const struct measures *measures);
void summary_add_cache(struct text *into, const struct op_stats *stats);
void summary_add_server_timing(struct text *into, const struct op_stats *stats);
void summary_add_slow_traces(struct text *into, const struct slow_traces *traces);
void summary_add_trials(struct text *into, const struct result *result);

/* Wraps the words in the column after the labels. */
void summary_add_paragraph(struct text *into, const char *label, struct slice raw);

/* Percentiles, ever closer to 100 for as long as there are ops to tell them apart. */
void summary_write_spectrum(struct text *into, const struct op_stats *stats);

/* To a tenth, or to three digits if it is small: 60, 45.3, 0.125. */
struct quantity target_rate_format(double rate);
