/* The figures that a comparison shows below the totals: the parts of a request's time, stanzas,
 * measures, and each journey and op. */
#pragma once

#include "load/compare/change.h"

struct compare_details {
    struct metric_change *items; /* the caller frees it */
    size_t count;
};

/* Those that every run has. `names` are the first run's, and the strings go into `arena`. */
struct compare_details compare_details_of(const struct run_sets *runs,
                                          const struct metric_scopes *names, struct arena *arena);
