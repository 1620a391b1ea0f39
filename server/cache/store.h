/* The cache's memory: responses by key and variant, within a hard bound on bytes. It knows no HTTP.
 * One store serves all workers. To read from it see reader.h, and to write to it fill.h. */
#pragma once

#include "base/error.h"
#include "base/slice.h"

enum { CACHE_MAX_VARIANTS = 32 }; /* of one key; a further one replaces the oldest */

struct cache_store;

struct cache_limits {
    uint64_t size;       /* of everything, with the index, fills and what readers still hold */
    uint64_t max_object; /* of one body; at most half of `size` is used */
};

struct cache_usage {
    uint64_t size, bytes, entries;
    uint64_t evictions; /* since the store was created */
};

/* Takes memory only as it fills. NULL if there is none for the index. Needs no fiber. */
struct cache_store *cache_store_create(struct cache_limits limits, unsigned workers);

/* No reader or fill may be left. Accepts NULL. Needs no fiber. */
void cache_store_destroy(struct cache_store *store);

/* Applies new limits, and evicts what no longer fits. Parks, and cannot be interrupted. One call at
 * a time. */
void cache_store_resize(struct cache_store *store, struct cache_limits limits);

/* Both may be called on any thread. */
struct cache_usage cache_store_usage(struct cache_store *store);
uint64_t cache_store_max_object(const struct cache_store *store);

enum cache_purge {
    CACHE_PURGE_URL,    /* costs only as much as it removes */
    CACHE_PURGE_PREFIX, /* of the URL; this and the next look at every entry */
    CACHE_PURGE_TAG,
};

/* Removes entries and passes, and keeps fills under way from being stored. Readers that have begun
 * read on. Returns the number of entries. Parks if the work is long, and cannot be interrupted. */
uint64_t cache_store_purge(struct cache_store *store, enum cache_purge by, struct slice text);
