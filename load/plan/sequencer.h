/* The order of the ops within a stanza. For A, B and C at 4:2:1:
 *
 *   bucket    ABCABAA  round robin, until each runs out
 *   interval  ABCAABA  copy j of an op of ratio r stands at j/r
 *   concat    AAAABBC
 *
 * Ties go to the op that is listed first. */
#pragma once

#include "config/load/workload.h"
#include "load/model/workload.h"

struct op_ratio {
    unsigned op, ratio;
};

/* Sets the phase's sequence, in `arena`. */
void sequencer_arrange(enum sequencer sequencer, const struct op_ratio *ratios, size_t count,
                       struct phase *phase, struct arena *arena);
