/* The tables of a summary. Each begins with a blank line, and is left out if it is empty. */
#pragma once

#include "base/text.h"
#include "load/result/result.h"

void summary_add_latencies(struct text *into, const struct result *result);
void summary_add_phases(struct text *into, const struct result *result);
void summary_add_server_timing(struct text *into, const struct op_stats *stats);
void summary_add_trials(struct text *into, const struct result *result);

/* Wraps the words in the column after the labels. */
void summary_add_paragraph(struct text *into, const char *label, struct slice raw);
