#include "server/cache/reader.h"

#include "server/cache/body.h"

void cache_reader_open(struct cache_reader *reader, struct cache_item *item)
{
    item->references++;
    *reader = (struct cache_reader){.entry = &item->entry, .item = item};
    if (item->body->state != CACHE_BODY_COMPLETE)
        cache_body_follow(item->body, reader);
}

enum cache_found cache_find(struct cache_store *store, const struct cache_query *query,
                            struct cache_reader *reader)
{
    uint64_t hash = siphash(store->secret, query->key);
    if (!cache_hot_find(store, hash, query, reader)) {
        struct cache_shard *shard = cache_shard_of(store, hash);
        pthread_mutex_lock(&shard->lock);
        struct cache_match match = cache_index_match(store, hash, query);
        if (match.entry)
            cache_reader_open(reader, match.entry);
        pthread_mutex_unlock(&shard->lock);

        if (!match.entry)
            return match.has_entries ? CACHE_NO_VARIANT : CACHE_NO_KEY;
        if (!reader->is_following && match.entry->frequency == CACHE_MAX_FREQUENCY)
            cache_hot_add(match.entry);
    }
    cache_eviction_note_use(reader->item);
    return CACHE_FOUND;
}

void cache_reader_close(struct cache_reader *reader)
{
    if (!reader->entry)
        return;
    if (reader->is_following)
        cache_body_unfollow(reader->item->body, reader);
    if (reader->slot)
        cache_hot_release(reader->slot);
    else
        cache_item_release(reader->item);
    *reader = (struct cache_reader){0};
}

bool cache_reader_copy(struct cache_reader *copy, const struct cache_reader *reader)
{
    if (!cache_reader_is_complete(reader))
        return false;
    cache_reader_open(copy, reader->item);
    return true;
}

bool cache_reader_is_complete(const struct cache_reader *reader)
{
    return reader->item->body->state == CACHE_BODY_COMPLETE;
}

uint64_t cache_reader_length(const struct cache_reader *reader)
{
    return reader->item->body->length;
}

uint64_t cache_reader_body_id(const struct cache_reader *reader)
{
    return reader->item->body->id;
}

void cache_reader_seek(struct cache_reader *reader, uint64_t offset)
{
    reader->offset = offset;
}

int cache_read(struct cache_reader *reader, uint64_t until_ns, struct slice *piece)
{
    return cache_body_read(reader->item->body, reader, until_ns, piece);
}

void cache_remove(const struct cache_reader *reader)
{
    struct cache_store *store = reader->item->store;
    cache_store_lock(store);
    cache_index_remove(reader->item);
    cache_store_unlock(store);
}
