/* S3-FIFO (Yang and others, SOSP 2023), by bytes. A new item waits in a small queue, and moves to
 * the main queue only if it is used there, so a scan evicts little but itself. A key that returns
 * soon after it left the small queue goes straight to the main one. A hit moves nothing. */
#include "server/cache/store_internal.h"

enum {
    SMALL_SHARE = 10,
    MAX_SPARED = 512, /* for one eviction, which holds the store's lock */
};

static unsigned frequency_of(const struct cache_item *item)
{
    return atomic_load_explicit(&item->frequency, memory_order_relaxed);
}

static void set_frequency(struct cache_item *item, unsigned frequency)
{
    atomic_store_explicit(&item->frequency, (unsigned char)frequency, memory_order_relaxed);
}

/* A popular item is only read, so every worker keeps it in its cache. A race loses one use. */
void cache_eviction_note_use(struct cache_item *item)
{
    unsigned frequency = frequency_of(item);
    if (frequency < CACHE_MAX_FREQUENCY)
        set_frequency(item, frequency + 1);
}

static struct cache_ghost *ghost_of(const struct cache_item *item)
{
    return &item->store->ghosts[item->key_hash & (item->store->ghost_count - 1)];
}

/* There are as many ghosts as items; older ones lapse where they lie. */
static bool has_ghost(const struct cache_item *item)
{
    const struct cache_store *store = item->store;
    const struct cache_ghost *ghost = ghost_of(item);
    return ghost->hash == item->key_hash >> 32 &&
           store->ghosts_added - ghost->added_at <= store->small.count + store->main.count;
}

static void enqueue(struct cache_fifo *fifo, struct cache_item *item)
{
    queue_append(&fifo->items, &item->in_queue);
    fifo->bytes += item->cost;
    fifo->count++;
    item->fifo = fifo;
}

static void dequeue(struct cache_item *item)
{
    queue_remove(&item->in_queue);
    item->fifo->bytes -= item->cost;
    item->fifo->count--;
    item->fifo = NULL;
}

void cache_eviction_add(struct cache_item *item, const struct cache_item *replaced)
{
    struct cache_store *store = item->store;
    if (replaced) {
        /* The request that found the old entry stale has counted as a use. */
        set_frequency(item, MAX(frequency_of(item), frequency_of(replaced)));
        enqueue(replaced->fifo, item);
    } else {
        enqueue(has_ghost(item) ? &store->main : &store->small, item);
    }
    store->entries += item->kind == CACHE_ITEM_ENTRY;
}

void cache_eviction_remove(struct cache_item *item)
{
    if (!item->fifo)
        return;
    dequeue(item);
    item->store->entries -= item->kind == CACHE_ITEM_ENTRY;
}

bool cache_evict_one(struct cache_store *store)
{
    for (unsigned spared = 0;; spared++) {
        bool is_small = store->small.bytes * SMALL_SHARE > store->small.bytes + store->main.bytes;
        struct queue_link *oldest =
            queue_first(is_small ? &store->small.items : &store->main.items);
        if (!oldest)
            return false;
        struct cache_item *item = CONTAINER_OF(oldest, struct cache_item, in_queue);
        unsigned frequency = frequency_of(item);
        if (frequency > 0 && spared < MAX_SPARED) {
            set_frequency(item, is_small ? 0 : frequency - 1);
            dequeue(item);
            enqueue(&store->main, item);
            continue;
        }
        if (is_small)
            *ghost_of(item) =
                (struct cache_ghost){(uint32_t)(item->key_hash >> 32), store->ghosts_added++};
        store->evictions += item->kind == CACHE_ITEM_ENTRY;
        cache_index_remove(item);
        return true;
    }
}
