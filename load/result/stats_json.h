/* The parts of a result's JSON that the run, each phase and each op have in common. */
#pragma once

#include "load/result/result.h"

void figures_put(json_t *object, const struct figures *figures);

/* With the samples, and with the histograms and sums, from which the figures of phases and of the
 * run follow. */
json_t *op_figures_to_json(const struct figures *figures);

/* [least value, count] for each bucket in use. */
json_t *buckets_to_json(const struct counts *buckets, uint64_t (*start_of)(unsigned));
