/* A count for each of some small keys, such as buckets or statuses, in memory that grows with the
 * keys in use. A few keys are kept in a sorted list; many, in an array from the least to the
 * greatest. Zeroes are empty. */
#pragma once

#include "base/macros.h"

#include <stdbool.h>
#include <stdint.h>

struct counts {
    uint64_t *dense; /* for the `width` keys from `first` on */
    unsigned first, width;
    struct counts_entry *list; /* while there is no array */
    unsigned listed;
};

void counts_release(struct counts *counts);

/* For a key that the array does not cover. */
void counts_insert(struct counts *counts, unsigned key, uint64_t more);

static inline void counts_add(struct counts *counts, unsigned key, uint64_t more)
{
    if (key - counts->first < counts->width)
        counts->dense[key - counts->first] += more;
    else
        counts_insert(counts, key, more);
}

uint64_t counts_get(const struct counts *counts, unsigned key);
void counts_merge(struct counts *into, const struct counts *from);

struct counts_cursor {
    unsigned key;
    uint64_t count;
    unsigned position;
};

bool counts_next(const struct counts *counts, struct counts_cursor *cursor);

/* Visits the keys whose count is not 0, in rising order. */
#define COUNTS_FOR_EACH(cursor, counts) \
    for (struct counts_cursor cursor = {0}; counts_next(counts, &(cursor));)
