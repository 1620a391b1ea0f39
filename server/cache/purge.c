/* Sweeps over the table of URLs, a few items at each hold of the store's lock. */
#include "server/cache/body.h"
#include "server/cache/store_internal.h"

#include "sched/scope.h"

enum { STEP_WORK = 4096, ITEM_WORK = 32 }; /* an empty bucket counts as 1 */

struct sweep {
    struct cache_store *store;
    bool (*selects)(const struct sweep *sweep, struct cache_item *item);
    struct slice text;
    uint64_t hash; /* of the text */
    uint64_t removed;
    unsigned work; /* since the last pause */
    struct cache_item cursor;
};

static void visit(struct sweep *sweep, struct cache_item *item)
{
    sweep->work += ITEM_WORK;
    if (item->kind == CACHE_ITEM_CURSOR || !sweep->selects(sweep, item))
        return;
    if (item->kind == CACHE_ITEM_ENTRY) {
        sweep->removed++;
        sweep->work += (unsigned)MIN(item->cost / 4096, STEP_WORK);
    }
    cache_index_remove(item);
}

/* Holds the store's lock, but for pauses. False if the shard was rehashed in one. */
static bool sweep_bucket(struct sweep *sweep, struct list *bucket)
{
    if (++sweep->work < STEP_WORK && list_is_empty(bucket))
        return true;
    struct link *cursor = &sweep->cursor.by_url;
    list_push(bucket, cursor);
    for (;;) {
        if (sweep->work >= STEP_WORK) {
            sweep->work = 0;
            cache_store_unlock(sweep->store);
            cache_store_pause(sweep->store);
            cache_store_lock(sweep->store);
            if (!link_is_listed(cursor))
                return false;
        }
        struct link *next = cursor->next;
        link_remove(cursor);
        if (!next)
            return true;
        link_insert_after(next, cursor);
        visit(sweep, CONTAINER_OF(next, struct cache_item, by_url));
    }
}

static void sweep_url(struct sweep *sweep)
{
    struct cache_shard *shard = cache_shard_of(sweep->store, sweep->hash);
    while (!sweep_bucket(sweep, &shard->urls[sweep->hash & (shard->buckets - 1)]))
        continue;
}

static void sweep_all(struct sweep *sweep)
{
    for (size_t i = 0; i < CACHE_SHARDS; i++) {
        struct cache_shard *shard = &sweep->store->shards[i];
        for (size_t bucket = 0; bucket < shard->buckets;)
            bucket = sweep_bucket(sweep, &shard->urls[bucket]) ? bucket + 1 : 0;
    }
}

static uint64_t run(struct sweep *sweep, void (*over)(struct sweep *sweep))
{
    SHIELD(sweeping);
    sweep->cursor.kind = CACHE_ITEM_CURSOR;
    cache_store_lock(sweep->store);
    over(sweep);
    cache_store_unlock(sweep->store);
    return sweep->removed;
}

static bool has_url(const struct sweep *sweep, struct cache_item *item)
{
    return item->url_hash == sweep->hash && slice_equals(item->url, sweep->text);
}

static bool has_prefix(const struct sweep *sweep, struct cache_item *item)
{
    return slice_starts_with(item->url, sweep->text);
}

/* A tag sets one bit in each word of a fill's filter. */
static uint64_t filter_bit(uint64_t tag_hash, size_t word)
{
    return UINT64_C(1) << (tag_hash >> 8 * word) % 64;
}

/* A fill's tags are not known before its head, so it notes the tag for cache_purge_caught. */
static bool has_tag(const struct sweep *sweep, struct cache_item *item)
{
    if (item->kind == CACHE_ITEM_FILL)
        for (size_t i = 0; i < COUNT_OF(item->purged_tags); i++)
            item->purged_tags[i] |= filter_bit(sweep->hash, i);
    if (item->kind == CACHE_ITEM_ENTRY)
        for (struct slice rest = item->entry.tags; rest.size;)
            if (slice_equals(slice_split(&rest, ' '), sweep->text))
                return true;
    return false;
}

bool cache_purge_caught(const struct cache_item *fill, struct slice tags)
{
    while (fill->purged_tags[0] && tags.size) {
        uint64_t hash = siphash(fill->store->secret, slice_split(&tags, ' '));
        bool is_caught = true;
        for (size_t i = 0; i < COUNT_OF(fill->purged_tags); i++)
            is_caught = is_caught && (fill->purged_tags[i] & filter_bit(hash, i));
        if (is_caught)
            return true;
    }
    return false;
}

uint64_t cache_store_purge(struct cache_store *store, enum cache_purge by, struct slice text)
{
    struct sweep sweep = {.store = store, .text = text, .hash = siphash(store->secret, text)};
    sweep.selects = by == CACHE_PURGE_URL      ? has_url
                    : by == CACHE_PURGE_PREFIX ? has_prefix
                                               : has_tag;
    return run(&sweep, by == CACHE_PURGE_URL ? sweep_url : sweep_all);
}

/* An entry that is still being filled is looked at when it is finished. */
static bool is_retired(__attribute__((unused)) const struct sweep *sweep, struct cache_item *item)
{
    if (!item->fifo)
        return false;
    if (item->kind == CACHE_ITEM_PASS)
        return cache_heap_is_retired(item);
    return cache_heap_is_retired(item) || cache_body_is_retired(item->body);
}

void cache_purge_retired(struct cache_store *store)
{
    store->evictions += run(&(struct sweep){.store = store, .selects = is_retired}, sweep_all);
}
