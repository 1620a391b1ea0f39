/* Where one metric's numbers are kept. Private to metrics/.
 *
 * A worker has a chain of cells, one for each variant that it has recorded, oldest first. Only that
 * worker writes to them; anyone may read. Nothing is allocated until it is first needed, and a
 * sample for which there is no memory is dropped. */
#pragma once

#include "metrics/buckets.h"

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

struct cell;
typedef struct cell *_Atomic cell_link;

/* Zeroes are a metric with nothing recorded. */
struct cells {
    cell_link *_Atomic chains; /* one for each worker */
};

struct distribution {
    uint64_t buckets[BUCKET_COUNT];
    uint64_t count; /* the sum of `buckets`, even if workers recorded while it was read */
    double sum_ns;
};

/* Workers only. */
void cells_add(struct cells *cells, unsigned variant, int64_t amount);
void cells_observe(struct cells *cells, uint64_t duration_ns);

static inline bool cells_are_empty(const struct cells *cells)
{
    return !cells->chains;
}

#define NO_VARIANT UINT_MAX

/* The lowest variant from `from` on that any worker has recorded, or NO_VARIANT. */
unsigned cells_next_variant(const struct cells *cells, unsigned from);
int64_t cells_sum(const struct cells *cells, unsigned variant);
void cells_distribution(const struct cells *cells, struct distribution *distribution);

/* No worker may record, and nobody may read, during these three. The number of workers never falls.
 * cells_raise_workers returns the earlier number: pass that to cells_widen for every set of cells
 * that exists. */
unsigned cells_raise_workers(unsigned count);
void cells_widen(struct cells *cells, unsigned earlier_count);
void cells_release(struct cells *cells);
