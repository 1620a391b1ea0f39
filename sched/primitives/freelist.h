/* A worker's list of fibers or buffers that are not in use. The last one given back is the first
 * one taken, while it is still in the cache. Zeroes are an empty list. */
#pragma once

#include "base/macros.h"

#include <stdbool.h>

struct spare {
    struct spare *next;
};

struct freelist {
    struct spare *first;
    unsigned count;
    unsigned low_water; /* the lowest count since the last trim */
};

enum { FREELIST_KEPT = 8, FREELIST_TRIMMED_AT_ONCE = 256 };

static inline void freelist_put(struct freelist *freelist, struct spare *spare)
{
    spare->next = freelist->first;
    freelist->first = spare;
    freelist->count++;
}

/* NULL if there is none. */
static inline struct spare *freelist_take(struct freelist *freelist)
{
    struct spare *spare = freelist->first;
    if (spare) {
        freelist->first = spare->next;
        __builtin_prefetch(spare->next, 1);
        freelist->count--;
        freelist->low_water = MIN(freelist->low_water, freelist->count);
    }
    return spare;
}

static inline bool freelist_in_excess(const struct freelist *freelist)
{
    return freelist->count > FREELIST_KEPT;
}

/* Destroys half of those that went unused. */
static inline void freelist_trim(struct freelist *freelist, void (*destroy)(struct spare *))
{
    unsigned surplus = MIN(freelist->low_water / 2, FREELIST_TRIMMED_AT_ONCE);
    while (surplus-- && freelist_in_excess(freelist))
        destroy(freelist_take(freelist));
    freelist->low_water = freelist->count;
}

static inline void freelist_clear(struct freelist *freelist, void (*destroy)(struct spare *))
{
    for (struct spare *spare; (spare = freelist_take(freelist));)
        destroy(spare);
}
