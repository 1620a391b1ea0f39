/* The parts of a result's JSON that the run, each phase and each op have in common. */
#pragma once

#include "load/result/result.h"

void period_stats_put(json_t *object, const struct period_stats *figures, enum subject subjects);

/* The histogram of its stanzas, and the figures of each journey. */
void phase_stanzas_put(json_t *object, const struct phase_result *phase);

/* With the samples, and with the histograms and sums, from which the figures of phases and of the
 * run follow. */
json_t *per_op_stats_to_json(const struct period_stats *figures);

/* [least value, count] for each bucket in use. */
json_t *buckets_to_json(const struct counts *buckets, uint64_t (*start_of)(unsigned));
