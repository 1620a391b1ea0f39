#include "server/cache/store_internal.h"

#include "base/memory.h"
#include "sched/scope.h"

enum {
    BYTES_PER_BUCKET = 1024,
    /* One part in so many stays free, so that holes can join and bodies get large blocks. */
    SLACK_SHARE = 32,
    /* For one allocation. Evicting what readers still hold frees nothing. */
    MAX_EVICTIONS = 1024,
};

static size_t buckets_for(uint64_t size)
{
    size_t buckets = 1;
    while (buckets * 2 <= size / BYTES_PER_BUCKET / CACHE_SHARDS)
        buckets *= 2;
    return buckets;
}

static void set_limits(struct cache_store *store, struct cache_limits limits)
{
    uint64_t tables = sizeof *store + store->workers * sizeof *store->hot_tables +
                      store->ghost_count * sizeof *store->ghosts;
    for (size_t i = 0; i < CACHE_SHARDS; i++)
        tables += 2 * store->shards[i].buckets * sizeof(struct list);
    /* A store of a few pages must still hold something. */
    tables = MIN(tables, limits.size / 4);

    store->size = limits.size;
    store->max_object = MIN(limits.max_object, limits.size / 2);
    store->table_bytes = tables;
    store->heap.capacity = limits.size - tables;
}

struct cache_store *cache_store_create(struct cache_limits limits, unsigned workers)
{
    struct cache_store *store = memory_exclusive(sizeof *store);
    if (!store)
        return NULL;
    arc4random_buf(&store->secret, sizeof store->secret);
    store->lock = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
    queue_init(&store->small.items);
    queue_init(&store->main.items);
    cache_heap_init(&store->heap, 0);

    size_t buckets = buckets_for(limits.size);
    store->workers = MAX(workers, 1);
    store->hot_tables = memory_exclusive(store->workers * sizeof *store->hot_tables);
    store->ghost_count = buckets * CACHE_SHARDS;
    store->ghosts = calloc(store->ghost_count, sizeof *store->ghosts);
    bool is_whole = store->hot_tables && store->ghosts;
    for (size_t i = 0; is_whole && i < store->workers; i++)
        pthread_mutex_init(&store->hot_tables[i].lock, NULL);
    for (size_t i = 0; is_whole && i < CACHE_SHARDS; i++) {
        struct list *lists = calloc(2 * buckets, sizeof *lists);
        is_whole = lists;
        if (lists)
            store->shards[i] = (struct cache_shard){PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP, lists,
                                                    lists + buckets, buckets};
    }
    if (!is_whole) {
        cache_store_destroy(store);
        return NULL;
    }
    set_limits(store, limits);
    return store;
}

void cache_store_destroy(struct cache_store *store)
{
    if (!store)
        return;
    /* Every item goes with the heap's segments. */
    cache_heap_destroy(&store->heap);
    for (size_t i = 0; i < CACHE_SHARDS; i++)
        free(store->shards[i].keys);
    free(store->ghosts);
    free(store->hot_tables);
    free(store);
}

/* With no memory for a new table, the old one serves on. */
static void resize_shard(struct cache_store *store, struct cache_shard *shard, size_t buckets)
{
    struct list *lists = shard->buckets == buckets ? NULL : calloc(2 * buckets, sizeof *lists);
    if (!lists)
        return;
    cache_store_lock(store);
    lists = cache_index_rehash(shard, lists, buckets);
    cache_store_unlock(store);
    free(lists);
}

static void resize_ghosts(struct cache_store *store, size_t count)
{
    struct cache_ghost *ghosts = store->ghost_count == count ? NULL : calloc(count, sizeof *ghosts);
    if (!ghosts)
        return;
    cache_store_lock(store);
    struct cache_ghost *old = store->ghosts;
    store->ghosts = ghosts;
    store->ghost_count = count;
    cache_store_unlock(store);
    free(old);
}

void cache_store_resize(struct cache_store *store, struct cache_limits limits)
{
    SHIELD(resizing);
    size_t buckets = buckets_for(limits.size);
    resize_ghosts(store, buckets * CACHE_SHARDS);
    for (size_t i = 0; i < CACHE_SHARDS; i++) {
        resize_shard(store, &store->shards[i], buckets);
        cache_store_pause(store);
    }
    set_limits(store, limits);

    bool has_retired = false;
    while (cache_heap_retire(&store->heap)) {
        has_retired = true;
        cache_store_pause(store);
    }
    if (has_retired)
        cache_purge_retired(store);
}

struct cache_usage cache_store_usage(struct cache_store *store)
{
    return (struct cache_usage){.size = store->size,
                                .bytes = store->table_bytes + store->heap.used,
                                .entries = store->entries,
                                .evictions = store->evictions};
}

uint64_t cache_store_max_object(const struct cache_store *store)
{
    return store->max_object;
}

void cache_store_lock(struct cache_store *store)
{
    if (pthread_mutex_trylock(&store->lock) == 0)
        return;
    store->lock_waiters++;
    pthread_mutex_lock(&store->lock);
    store->lock_waiters--;
}

void cache_store_unlock(struct cache_store *store)
{
    pthread_mutex_unlock(&store->lock);
}

void cache_store_pause(struct cache_store *store)
{
    /* A mutex is not fair: taken again at once, it would never reach a thread that sleeps on it. */
    if (store->lock_waiters)
        IGNORE(fiber_sleep_until(clock_now() + 50 * MICROSECOND));
    else
        IGNORE(fiber_safepoint());
}

void *cache_store_allocate(struct cache_store *store, size_t least, size_t *size)
{
    struct cache_heap *heap = &store->heap;
    uint64_t capacity = heap->capacity;
    if (least > MIN(CACHE_HEAP_LARGEST, capacity / 2))
        return NULL;

    /* Once a smaller `size` has retired segments, `used` counts what is on its way out. */
    for (unsigned evictions = 0; evictions < MAX_EVICTIONS; evictions++) {
        uint64_t used = heap->used;
        if (used > capacity || used + *size <= capacity - capacity / SLACK_SHARE) {
            void *memory = cache_heap_allocate(heap, least, size);
            if (memory)
                return memory;
        }
        cache_store_lock(store);
        bool has_evicted = cache_evict_one(store);
        cache_store_unlock(store);
        if (!has_evicted)
            break;
    }
    return cache_heap_allocate(heap, least, size);
}
