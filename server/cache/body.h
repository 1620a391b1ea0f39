/* A stored body: a chain of blocks that one fill appends to, while readers on any worker follow.
 * Entries share it by count. A complete body never changes, and is read without a lock. */
#pragma once

#include "server/cache/store_internal.h"

enum cache_body_state {
    CACHE_BODY_FILLING,
    CACHE_BODY_COMPLETE,
    CACHE_BODY_STREAMED, /* it ended well, but was not kept whole */
    CACHE_BODY_CUT,
};

struct cache_body {
    struct cache_store *store;
    uint64_t id;
    _Atomic uint64_t length;
    _Atomic(enum cache_body_state) state;
    atomic_uint references;

    pthread_mutex_t lock;
    struct cache_block *first, *last;
    uint64_t first_offset, size;
    struct list followers;
    struct latch *fill_latch; /* the fill waits for the first block to be read */

    /* The fill's own. */
    uint64_t capacity; /* the offset at which the last block ends */
    uint64_t charged;  /* to the store's `filling_bytes` */
    bool is_streaming; /* no reader can begin any more, so what all have read is freed */
};

/* NULL if there is no room for it, or for `length`. */
struct cache_body *cache_body_create(struct cache_store *store, uint64_t length);
void cache_body_release(struct cache_body *body);

/* As cache_fill_append, for the body of `entry`. */
MUST_CHECK int cache_body_append(struct cache_item *entry, struct slice bytes);
void cache_body_end(struct cache_body *body, enum cache_body_state state);

/* For a complete body. */
bool cache_body_is_retired(const struct cache_body *body);

void cache_body_follow(struct cache_body *body, struct cache_reader *reader);
void cache_body_unfollow(struct cache_body *body, struct cache_reader *reader);

/* As cache_read. */
MUST_CHECK int cache_body_read(struct cache_body *body, struct cache_reader *reader,
                               uint64_t until_ns, struct slice *piece);
