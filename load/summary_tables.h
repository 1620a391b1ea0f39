/* The tables of a summary. Each begins with a blank line, and is left out if it is empty. */
#pragma once

#include "base/text.h"
#include "load/result.h"

void summary_add_latencies(struct text *into, const struct figures *figures);
void summary_add_phases(struct text *into, const struct result *result);
void summary_add_server_timing(struct text *into, const struct server_timing *timing);
void summary_add_trials(struct text *into, const struct result *result);
