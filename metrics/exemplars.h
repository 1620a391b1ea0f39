/* For each classic bucket of a histogram, the latest trace that fell into it. Private to metrics/.
 */
#pragma once

#include "base/slice.h"
#include "metrics/buckets.h"

enum { EXEMPLAR_COUNT = CLASSIC_BOUND_COUNT + 1, EXEMPLAR_ID_LIMIT = 32 };

struct exemplar {
    uint64_t time_ns; /* on the real-time clock; 0 if the bucket has none */
    uint64_t duration_ns;
    char trace_id[EXEMPLAR_ID_LIMIT + 1];
};

/* NULL until the first is set. */
typedef struct exemplars *_Atomic exemplars_link;

/* From any thread. It never waits: while another has the lock, this exemplar is left out. */
void exemplars_set(exemplars_link *link, uint64_t duration_ns, struct slice trace_id);

/* False if there are none. */
bool exemplars_read(const exemplars_link *link, struct exemplar into[static EXEMPLAR_COUNT]);

void exemplars_release(exemplars_link *link);
