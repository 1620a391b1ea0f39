/* A worker's stock of fibers or buffers that are not in use. The last one given back is the first
 * one taken, while it is still in the cache. Zeroes are an empty stock. */
#pragma once

#include "base/macros.h"

#include <stdbool.h>

struct spare {
    struct spare *next;
};

struct spares {
    struct spare *first;
    unsigned count;
    unsigned low_water; /* so many went unused since the last trim */
};

enum { SPARES_KEPT = 8, SPARES_TRIMMED_AT_ONCE = 256 };

static inline void spares_put(struct spares *spares, struct spare *spare)
{
    spare->next = spares->first;
    spares->first = spare;
    spares->count++;
}

/* NULL if there is none. */
static inline struct spare *spares_take(struct spares *spares)
{
    struct spare *spare = spares->first;
    if (spare) {
        spares->first = spare->next;
        spares->count--;
        spares->low_water = MIN(spares->low_water, spares->count);
    }
    return spare;
}

static inline bool spares_in_excess(const struct spares *spares)
{
    return spares->count > SPARES_KEPT;
}

/* Destroys half of those that went unused. */
static inline void spares_trim(struct spares *spares, void (*destroy)(struct spare *))
{
    unsigned surplus = MIN(spares->low_water / 2, SPARES_TRIMMED_AT_ONCE);
    while (surplus-- && spares_in_excess(spares))
        destroy(spares_take(spares));
    spares->low_water = spares->count;
}

static inline void spares_clear(struct spares *spares, void (*destroy)(struct spare *))
{
    for (struct spare *spare; (spare = spares_take(spares));)
        destroy(spare);
}
