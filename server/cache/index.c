/* The two hash tables that hold the store's items: by key for look-ups, and by URL for purges. */
#include "server/cache/body.h"
#include "server/cache/store_internal.h"

void cache_item_release(struct cache_item *item)
{
    if (atomic_fetch_sub(&item->references, 1) > 1)
        return;
    if (item->kind == CACHE_ITEM_ENTRY)
        cache_body_release(item->body);
    cache_heap_free(&item->store->heap, item);
}

void cache_index_add(struct cache_item *item, struct cache_item *fill)
{
    struct cache_shard *shard = cache_shard_of(item->store, item->url_hash);
    item->references++;
    item->is_listed = true;
    if (fill)
        link_insert_after(&fill->by_url, &item->by_url);
    else
        list_push(&shard->urls[item->url_hash & (shard->buckets - 1)], &item->by_url);
}

void cache_index_add_key(struct cache_item *item)
{
    struct cache_shard *shard = cache_shard_of(item->store, item->key_hash);
    pthread_mutex_lock(&shard->lock);
    list_push(cache_key_bucket(item->store, item->key_hash), &item->by_key);
    pthread_mutex_unlock(&shard->lock);
}

void cache_index_remove(struct cache_item *item)
{
    if (!item->is_listed)
        return;
    struct cache_shard *shard = cache_shard_of(item->store, item->key_hash);
    pthread_mutex_lock(&shard->lock);
    link_remove(&item->by_key);
    item->is_listed = false;
    pthread_mutex_unlock(&shard->lock);

    link_remove(&item->by_url);
    cache_eviction_remove(item);
    cache_hot_drop(item);
    cache_item_release(item);
}

static struct slice variant_under(struct slice vary, const struct cache_query *query)
{
    return vary.size ? query->variant(vary, query->context) : (struct slice){0};
}

bool cache_entry_suits(const struct cache_entry *entry, const struct cache_query *query)
{
    return slice_equals(entry->variant, variant_under(entry->vary, query));
}

struct cache_match cache_index_match(struct cache_store *store, uint64_t hash,
                                     const struct cache_query *query)
{
    struct cache_match match = {0};
    struct slice vary = {0};
    LIST_FOR_EACH(link, cache_key_bucket(store, hash)) {
        struct cache_item *item = CONTAINER_OF(link, struct cache_item, by_key);
        if (!cache_item_has_key(item, hash, query->key))
            continue;
        if (item->kind == CACHE_ITEM_PASS)
            match.pass = item;
        if (item->kind != CACHE_ITEM_ENTRY)
            continue;
        match.has_entries = true;
        if (!slice_equals(vary, item->entry.vary)) {
            vary = item->entry.vary;
            match.variant = variant_under(vary, query);
        }
        if (slice_equals(item->entry.variant, match.variant) &&
            (!match.entry || item->serial > match.entry->serial))
            match.entry = item;
    }
    return match;
}

struct list *cache_index_rehash(struct cache_shard *shard, struct list *lists, size_t buckets)
{
    struct list *old = shard->keys, *keys = lists, *urls = lists + buckets;
    pthread_mutex_lock(&shard->lock);
    for (size_t i = 0; i < shard->buckets; i++) {
        for (struct link *link; (link = list_pop(&shard->keys[i]));) {
            struct cache_item *item = CONTAINER_OF(link, struct cache_item, by_key);
            list_push(&keys[item->key_hash & (buckets - 1)], link);
        }
        /* A sweep that loses its cursor starts the shard again. */
        for (struct link *link; (link = list_pop(&shard->urls[i]));) {
            struct cache_item *item = CONTAINER_OF(link, struct cache_item, by_url);
            if (item->kind != CACHE_ITEM_CURSOR)
                list_push(&urls[item->url_hash & (buckets - 1)], link);
        }
    }
    shard->keys = keys;
    shard->urls = urls;
    shard->buckets = buckets;
    pthread_mutex_unlock(&shard->lock);
    return old;
}
