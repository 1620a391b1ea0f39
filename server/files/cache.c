#include "server/files/cache.h"

#include "base/thread.h"
#include "metrics/metric.h"
#include "server/files/files.h"

#include <stdlib.h>

/* For each worker. */
enum { MEMORY_LIMIT = 16 << 20, ENTRY_LIMIT = 8192, DESCRIPTOR_LIMIT = 64, BUCKET_COUNT = 4096 };

/* The first request to find an entry past the first age reads a new one. Until the second age the
 * others go on with the old entry, so a hot file sends only one of them to the disk. */
#define REPLACE_AFTER_NS (400 * MILLISECOND)
#define EXPIRE_AFTER_NS (800 * MILLISECOND)
#define SWEEP_PERIOD_NS (250 * MILLISECOND)

/* A fiber may change workers when it parks, so it looks its cache up again afterwards. */
struct file_cache {
    struct queue by_age;
    size_t memory_size, entry_count, descriptor_count;
    struct list buckets[BUCKET_COUNT];
};

static struct supervisor *sweepers;
static struct metric *cached_bytes;
static struct file_cache *caches[MAX_WORKERS];

void file_cache_start(struct supervisor *supervisor)
{
    sweepers = supervisor;
    cached_bytes = metric_open(METRIC_FILE_CACHE_BYTES, NULL);
}

static struct file_entry *find(struct file_cache *cache, const struct file_root *root,
                               struct slice path, uint64_t hash)
{
    LIST_FOR_EACH(link, &cache->buckets[hash % BUCKET_COUNT]) {
        struct file_entry *entry = CONTAINER_OF(link, struct file_entry, in_bucket);
        if (entry->hash == hash && entry->root_id == root->key.low &&
            slice_equals((struct slice){entry->path, entry->path_size}, path))
            return entry;
    }
    return NULL;
}

static struct file_entry *oldest(struct file_cache *cache)
{
    struct queue_link *link = queue_first(&cache->by_age);
    return link ? CONTAINER_OF(link, struct file_entry, by_age) : NULL;
}

static uint64_t age_of(const struct file_entry *entry)
{
    return clock_between(entry->read_ns, fiber_now());
}

static void add(struct file_cache *cache, struct file_entry *entry)
{
    atomic_fetch_add(&entry->references, 1);
    list_push(&cache->buckets[entry->hash % BUCKET_COUNT], &entry->in_bucket);
    queue_append(&cache->by_age, &entry->by_age);
    cache->entry_count++;
    cache->descriptor_count += entry->descriptor_count;
    cache->memory_size += entry->memory_size;
    metric_add(cached_bytes, (int64_t)entry->memory_size);
}

/* The cache's reference passes to the caller. */
static void take_out(struct file_cache *cache, struct file_entry *entry)
{
    link_remove(&entry->in_bucket);
    queue_remove(&entry->by_age);
    cache->entry_count--;
    cache->descriptor_count -= entry->descriptor_count;
    cache->memory_size -= entry->memory_size;
    metric_add(cached_bytes, -(int64_t)entry->memory_size);
}

/* Pinned to the cache's worker. It ends with the last entry, so that idle files hold nothing. */
static int sweep(void *argument)
{
    struct file_cache *cache = argument;
    do {
        bool is_stopping = fiber_sleep_until(fiber_after(SWEEP_PERIOD_NS)) < 0;
        for (struct file_entry *entry;
             (entry = oldest(cache)) && (is_stopping || age_of(entry) >= EXPIRE_AFTER_NS);) {
            take_out(cache, entry);
            file_entry_release(&entry);
            IGNORE(fiber_safepoint());
        }
    } while (cache->entry_count > 0);
    caches[thread_index()] = NULL;
    free(cache);
    return 0;
}

static struct file_cache *create_cache(void)
{
    struct file_cache *cache = sweepers ? calloc(1, sizeof *cache) : NULL;
    if (!cache || supervisor_spawn(sweepers, "file cache", sweep, cache, thread_index(),
                                   PLACEMENT_PINNED) < 0) {
        free(cache);
        return NULL;
    }
    queue_init(&cache->by_age);
    return caches[thread_index()] = cache;
}

static bool has_room(const struct file_cache *cache, const struct file_entry *entry)
{
    return !entry->is_scarce && cache->entry_count < ENTRY_LIMIT &&
           cache->memory_size + entry->memory_size <= MEMORY_LIMIT &&
           cache->descriptor_count + entry->descriptor_count <= DESCRIPTOR_LIMIT;
}

/* A full cache evicts nothing. All its entries leave within a second, and a hot one is replaced in
 * its own room before that, so a scan of many files cannot push the hot ones out. */
static void store(const struct file_root *root, struct slice path, struct file_entry *entry)
{
    struct file_cache *cache = caches[thread_index()];
    if (!cache && !(cache = create_cache()))
        return;
    struct file_entry *replaced = find(cache, root, path, entry->hash);
    if (replaced && replaced->read_ns > entry->read_ns)
        return;
    if (replaced)
        take_out(cache, replaced);
    if (has_room(cache, entry))
        add(cache, entry);
    file_entry_release(&replaced);
}

static bool may_use(struct file_entry *entry)
{
    uint64_t age_ns = age_of(entry);
    if (age_ns >= REPLACE_AFTER_NS && !entry->is_being_replaced) {
        entry->is_being_replaced = true;
        return false;
    }
    return age_ns < EXPIRE_AFTER_NS && file_entry_is_intact(entry);
}

int file_cache_get(const struct file_root *root, struct slice path, struct file_entry **entry)
{
    uint64_t hash = siphash(root->key, path);
    struct file_cache *cache = caches[thread_index()];
    struct file_entry *cached = cache ? find(cache, root, path, hash) : NULL;
    if (LIKELY(cached && may_use(cached))) {
        atomic_fetch_add_explicit(&cached->references, 1, memory_order_relaxed);
        *entry = cached;
        return 1;
    }
    TRY(file_entry_read(root, path, entry));
    (*entry)->root_id = root->key.low;
    (*entry)->hash = hash;
    store(root, path, *entry);
    return 0;
}
