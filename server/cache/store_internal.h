/* What the store's files share.
 *
 * Every change to the index and the queues holds the store's lock, and a change to a shard's keys
 * holds the shard's lock too. So a look-up needs only the shard's, and a hit on a popular entry
 * only that of its own worker's hot table. Locks are taken in this order: the store's; a shard's, a
 * hot table's; a fill's; a body's; the heap's. Nothing parks under a lock. */
#pragma once

#include "base/hash/siphash.h"
#include "base/queue.h"
#include "server/cache/heap.h"
#include "server/cache/reader.h"

enum { CACHE_SHARDS = 128, CACHE_MAX_FREQUENCY = 3, CACHE_HOT_SETS = 32, CACHE_HOT_WAYS = 4 };

enum cache_item_kind {
    CACHE_ITEM_ENTRY,
    CACHE_ITEM_FILL, /* that has no head yet */
    CACHE_ITEM_PASS,
    CACHE_ITEM_CURSOR, /* where a sweep has got to */
};

/* A member of the index, at the start of an allocation from the heap. The index holds one reference
 * while the item is listed. */
struct cache_item {
    struct link by_key, by_url;
    uint64_t key_hash, url_hash;
    struct slice key, url;
    struct cache_store *store;
    uint64_t serial; /* a later entry has a higher one */
    union {
        struct {
            struct cache_entry entry;
            struct cache_body *body;
        };
        struct {
            uint64_t variant_hash;
            uint64_t purged_tags[4]; /* a Bloom filter of those purged since the fill began */
        };
        uint64_t pass_until_ns;
    };
    struct queue_link in_queue;
    struct cache_fifo *fifo;      /* NULL while it cannot be evicted */
    uint64_t cost;                /* in bytes, with the body */
    _Atomic uint64_t hot_workers; /* those that may have it in their hot table, modulo 64 */
    atomic_uint references;
    atomic_uchar frequency;
    atomic_bool is_listed;
    unsigned char kind;
};

struct cache_shard {
    pthread_mutex_t lock;
    struct list *keys, *urls; /* one allocation */
    size_t buckets;           /* of each; a power of two */
} CACHE_ALIGNED;

/* Holds one reference to an item for all the readers that came through it. */
struct cache_hot_slot {
    struct cache_item *item;
    struct cache_hot_table *table;
    uint32_t hash;
    uint32_t readers : 31;
    uint32_t is_dropped : 1; /* the item has left the index, and the last reader frees the slot */
};

struct cache_hot_table {
    pthread_mutex_t lock;
    unsigned next_victim;
    struct cache_hot_slot sets[CACHE_HOT_SETS][CACHE_HOT_WAYS];
} CACHE_ALIGNED;

struct cache_fifo {
    struct queue items;
    uint64_t bytes, count;
};

/* The key of an item that left the small queue unused. */
struct cache_ghost {
    uint32_t hash, added_at;
};

struct cache_store {
    struct siphash_key secret;
    struct cache_hot_table *hot_tables;
    unsigned workers;
    _Atomic uint64_t size, max_object;
    _Atomic uint64_t table_bytes; /* what is not in the heap */

    CACHE_ALIGNED pthread_mutex_t lock;
    atomic_uint lock_waiters;
    struct cache_fifo small, main;
    struct cache_ghost *ghosts;
    size_t ghost_count; /* a power of two */
    uint32_t ghosts_added;
    _Atomic uint64_t serial, entries, evictions;
    _Atomic uint64_t filling_bytes; /* held by, or promised to, bodies that are not complete */

    CACHE_ALIGNED struct cache_heap heap;
    struct cache_shard shards[CACHE_SHARDS];
};

/* store.c */

void cache_store_lock(struct cache_store *store);
void cache_store_unlock(struct cache_store *store);

/* As cache_heap_allocate, but evicts to make room. The caller holds no lock. */
void *cache_store_allocate(struct cache_store *store, size_t least, size_t *size);

/* index.c. A function that changes the index needs the store's lock. */

static inline struct cache_shard *cache_shard_of(struct cache_store *store, uint64_t hash)
{
    return &store->shards[(hash >> 48) % CACHE_SHARDS];
}

static inline struct list *cache_key_bucket(struct cache_store *store, uint64_t hash)
{
    struct cache_shard *shard = cache_shard_of(store, hash);
    return &shard->keys[hash & (shard->buckets - 1)];
}

static inline bool cache_item_has_key(const struct cache_item *item, uint64_t hash,
                                      struct slice key)
{
    return item->key_hash == hash && slice_equals(item->key, key);
}

static inline void link_insert_after(struct link *before, struct link *link)
{
    *link = (struct link){before->next, &before->next};
    if (link->next)
        link->next->back = &link->next;
    before->next = link;
}

void cache_item_release(struct cache_item *item);

/* Lists the item for purges: at the place of `fill`, if given, so that no sweep misses both. */
void cache_index_add(struct cache_item *item, struct cache_item *fill);

/* Lets look-ups find a listed item. */
void cache_index_add_key(struct cache_item *item);

/* Does nothing to an item that is not listed. May free it. */
void cache_index_remove(struct cache_item *item);

/* What the index has for a query. */
struct cache_match {
    struct cache_item *entry; /* the newest of the query's variant */
    struct cache_item *pass;
    struct slice variant; /* the query's, if the key has entries */
    bool has_entries;
};

/* Needs the shard's lock or the store's. */
struct cache_match cache_index_match(struct cache_store *store, uint64_t hash,
                                     const struct cache_query *query);
bool cache_entry_suits(const struct cache_entry *entry, const struct cache_query *query);

/* Moves the shard's items to `lists`, two for each bucket, and returns the old lists. */
struct list *cache_index_rehash(struct cache_shard *shard, struct list *lists, size_t buckets);

/* eviction.c. All but the first need the store's lock. */

void cache_eviction_note_use(struct cache_item *item);

/* `replaced`, if given, passes its standing on to the item. */
void cache_eviction_add(struct cache_item *item, const struct cache_item *replaced);
void cache_eviction_remove(struct cache_item *item);

/* False if there is nothing to evict. */
bool cache_evict_one(struct cache_store *store);

/* hot.c */

/* Sets the reader's item and slot, if this worker's table has an entry for the query. */
bool cache_hot_find(struct cache_store *store, uint64_t hash, const struct cache_query *query,
                    struct cache_reader *reader);
void cache_hot_release(struct cache_hot_slot *slot);

/* For an entry with a complete body, to which the caller has a reference. */
void cache_hot_add(struct cache_item *item);

/* For an item that is no longer listed, to which the caller has a reference. */
void cache_hot_drop(struct cache_item *item);

/* reader.c */

/* The caller makes sure that none of the body can have been freed: it is the entry's fill, or holds
 * the shard's lock over a listed entry, or the body is complete. */
void cache_reader_open(struct cache_reader *reader, struct cache_item *item);

/* purge.c */

/* Whether one of the tags may have been purged since the fill began. Needs the store's lock. */
bool cache_purge_caught(const struct cache_item *fill, struct slice tags);

/* Removes the items that keep retired segments of the heap in use. Parks. */
void cache_purge_retired(struct cache_store *store);

/* Between two steps of long work, lets other strands run and other workers take the store's lock.
 * The caller is shielded. */
void cache_store_pause(struct cache_store *store);
