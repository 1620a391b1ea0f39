#include "server/cache/fill.h"

#include "sched/latch.h"
#include "server/cache/body.h"

#include <errno.h>

enum {
    START_AGAIN = CACHE_BUSY + 1,
    MUST_WAIT,
    /* A request waits for so many fills of other variants, and then fills alone. */
    MAX_ROUNDS = 3,
};

/* Its key and URL follow it. */
struct cache_fill {
    struct cache_item item;
    pthread_mutex_t lock;
    struct list waiters;
    struct cache_item *entry; /* once it is published */
};

struct waiter {
    struct link link;
    struct latch latch;
    struct cache_fill *fill;
    struct cache_reader *reader;
    int outcome;
};

/* One call of cache_fill_begin. */
struct claim {
    struct cache_store *store;
    const struct cache_query *query;
    uint64_t hash, variant_hash;
    uint64_t seen_serial;
    enum cache_crowd crowd;
    struct waiter waiter;
};

static struct slice keep(char **into, struct slice bytes)
{
    struct slice copy = {*into, bytes.size};
    *into = slice_put(*into, bytes);
    return copy;
}

static struct cache_fill *create_fill(const struct claim *claim)
{
    struct cache_store *store = claim->store;
    const struct cache_query *query = claim->query;
    size_t size = sizeof(struct cache_fill) + query->key.size + query->url.size;
    struct cache_fill *fill = cache_store_allocate(store, size, &size);
    if (!fill)
        return NULL;
    *fill = (struct cache_fill){.item = {.kind = CACHE_ITEM_FILL,
                                         .store = store,
                                         .key_hash = claim->hash,
                                         .url_hash = siphash(store->secret, query->url),
                                         .cost = size,
                                         .references = 1},
                                .lock = PTHREAD_MUTEX_INITIALIZER};
    char *bytes = (char *)(fill + 1);
    fill->item.key = keep(&bytes, query->key);
    fill->item.url = keep(&bytes, query->url);
    return fill;
}

static struct cache_fill *find_fill(const struct claim *claim)
{
    LIST_FOR_EACH(link, cache_key_bucket(claim->store, claim->hash)) {
        struct cache_item *item = CONTAINER_OF(link, struct cache_item, by_key);
        if (item->kind == CACHE_ITEM_FILL && item->variant_hash == claim->variant_hash &&
            cache_item_has_key(item, claim->hash, claim->query->key))
            return CONTAINER_OF(item, struct cache_fill, item);
    }
    return NULL;
}

static void join(struct cache_fill *fill, struct waiter *waiter)
{
    latch_init(&waiter->latch);
    waiter->fill = fill;
    fill->item.references++;
    pthread_mutex_lock(&fill->lock);
    list_push(&fill->waiters, &waiter->link);
    pthread_mutex_unlock(&fill->lock);
}

/* Gives CACHE_FILLING if nobody else has the answer or is getting it. Needs the shard's lock or the
 * store's. */
static int find_other(struct claim *claim)
{
    if (claim->crowd == CACHE_ALONE)
        return CACHE_FILLING;
    struct cache_match match = cache_index_match(claim->store, claim->hash, claim->query);
    if (match.entry && match.entry->serial > claim->seen_serial) {
        cache_reader_open(claim->waiter.reader, match.entry);
        return CACHE_COLLAPSED;
    }
    if (match.pass && fiber_now() < match.pass->pass_until_ns) {
        cache_eviction_note_use(match.pass);
        return CACHE_PASS;
    }
    claim->variant_hash = siphash(claim->store->secret, match.variant);
    struct cache_fill *fill = find_fill(claim);
    if (!fill)
        return CACHE_FILLING;
    if (claim->crowd == CACHE_NO_WAIT)
        return CACHE_BUSY;
    join(fill, &claim->waiter);
    return MUST_WAIT;
}

static int try_begin(struct claim *claim, struct cache_fill **begun)
{
    /* Most of a crowd is done here, without the store's lock. */
    struct cache_shard *shard = cache_shard_of(claim->store, claim->hash);
    pthread_mutex_lock(&shard->lock);
    int outcome = find_other(claim);
    pthread_mutex_unlock(&shard->lock);
    if (outcome != CACHE_FILLING)
        return outcome;

    struct cache_fill *fill = create_fill(claim);
    if (!fill)
        return -ENOMEM;
    cache_store_lock(claim->store);
    outcome = find_other(claim);
    if (outcome == CACHE_FILLING) {
        fill->item.variant_hash = claim->variant_hash;
        memset(fill->item.purged_tags, 0, sizeof fill->item.purged_tags);
        cache_index_add(&fill->item, NULL);
        if (claim->crowd != CACHE_ALONE)
            cache_index_add_key(&fill->item);
        *begun = fill;
    }
    cache_store_unlock(claim->store);
    if (outcome != CACHE_FILLING)
        cache_item_release(&fill->item);
    return outcome;
}

static int await_head(struct waiter *waiter, const struct cache_query *query, uint64_t until_ns)
{
    int result = latch_wait(&waiter->latch, "another request's response", until_ns);
    pthread_mutex_lock(&waiter->fill->lock);
    link_remove(&waiter->link);
    pthread_mutex_unlock(&waiter->fill->lock);
    cache_item_release(&waiter->fill->item);

    if (result == 0)
        result = waiter->outcome;
    if (result == CACHE_COLLAPSED && !cache_entry_suits(waiter->reader->entry, query))
        result = START_AGAIN;
    if (result == CACHE_COLLAPSED)
        cache_eviction_note_use(waiter->reader->item);
    else
        cache_reader_close(waiter->reader);
    return result;
}

int cache_fill_begin(struct cache_store *store, const struct cache_query *query,
                     const struct cache_entry *seen, enum cache_crowd crowd, uint64_t until_ns,
                     struct cache_reader *reader, struct cache_fill **fill)
{
    struct claim claim = {
        .store = store,
        .query = query,
        .hash = siphash(store->secret, query->key),
        .seen_serial = seen ? CONTAINER_OF(seen, struct cache_item, entry)->serial : 0,
        .waiter.reader = reader,
    };
    *fill = NULL;
    int outcome = START_AGAIN;
    for (unsigned round = 0; outcome == START_AGAIN; round++) {
        claim.crowd = round < MAX_ROUNDS ? crowd : CACHE_ALONE;
        outcome = try_begin(&claim, fill);
        if (outcome == MUST_WAIT)
            outcome = await_head(&claim.waiter, query, until_ns);
    }
    return outcome;
}

/* Nobody can join the fill any more. */
static void release_waiters(struct cache_fill *fill, int outcome)
{
    pthread_mutex_lock(&fill->lock);
    for (struct link *link; (link = list_pop(&fill->waiters));) {
        struct waiter *waiter = CONTAINER_OF(link, struct waiter, link);
        waiter->outcome = outcome;
        if (outcome == CACHE_COLLAPSED)
            cache_reader_open(waiter->reader, fill->entry);
        latch_open(&waiter->latch);
    }
    pthread_mutex_unlock(&fill->lock);
}

/* Takes over the reference to `body`, even if it fails. */
static struct cache_item *create_entry(const struct cache_item *fill,
                                       const struct cache_entry *entry, struct cache_body *body)
{
    size_t size = sizeof(struct cache_item) + entry->head.size + entry->vary.size +
                  entry->variant.size + entry->tags.size + fill->key.size + fill->url.size;
    struct cache_item *item = cache_store_allocate(fill->store, size, &size);
    if (!item) {
        cache_body_release(body);
        return NULL;
    }
    *item = (struct cache_item){.kind = CACHE_ITEM_ENTRY,
                                .store = fill->store,
                                .key_hash = fill->key_hash,
                                .url_hash = fill->url_hash,
                                .body = body,
                                .cost = size + sizeof *body,
                                .references = 1};
    char *bytes = (char *)(item + 1);
    item->entry.head = keep(&bytes, entry->head);
    item->key = keep(&bytes, fill->key);
    item->entry.vary = keep(&bytes, entry->vary);
    item->entry.variant = keep(&bytes, entry->vary.size ? entry->variant : (struct slice){0});
    item->entry.tags = keep(&bytes, entry->tags);
    item->url = keep(&bytes, fill->url);
    return item;
}

/* The other item of the same key at `link`, if it is of that kind. */
static struct cache_item *sibling_at(struct link *link, const struct cache_item *item,
                                     enum cache_item_kind kind)
{
    struct cache_item *other = CONTAINER_OF(link, struct cache_item, by_key);
    bool is_sibling = other != item && other->kind == kind &&
                      cache_item_has_key(other, item->key_hash, item->key);
    return is_sibling ? other : NULL;
}

/* The next four need the store's lock. */

static void remove_passes(const struct cache_item *item)
{
    LIST_FOR_EACH(link, cache_key_bucket(item->store, item->key_hash)) {
        struct cache_item *pass = sibling_at(link, item, CACHE_ITEM_PASS);
        if (pass)
            cache_index_remove(pass);
    }
}

/* Stored entries and those still being filled each have the bound. */
static void limit_variants(const struct cache_item *item)
{
    struct cache_item *oldest = NULL;
    unsigned count = 1;
    LIST_FOR_EACH(link, cache_key_bucket(item->store, item->key_hash)) {
        struct cache_item *other = sibling_at(link, item, CACHE_ITEM_ENTRY);
        if (!other || !other->fifo != !item->fifo)
            continue;
        count++;
        if (!oldest || other->serial < oldest->serial)
            oldest = other;
    }
    if (count > CACHE_MAX_VARIANTS)
        cache_index_remove(oldest);
}

static void replace_older(struct cache_item *item)
{
    LIST_FOR_EACH(link, cache_key_bucket(item->store, item->key_hash)) {
        struct cache_item *old = sibling_at(link, item, CACHE_ITEM_ENTRY);
        if (!old || old->serial > item->serial ||
            (slice_equals(old->entry.vary, item->entry.vary) &&
             !slice_equals(old->entry.variant, item->entry.variant)))
            continue;
        if (old->fifo && !item->fifo)
            cache_eviction_add(item, old);
        cache_index_remove(old);
    }
}

/* For a listed entry whose body is complete. */
static void store_entry(struct cache_item *item)
{
    if (cache_heap_is_retired(item) || cache_body_is_retired(item->body)) {
        cache_index_remove(item);
        return;
    }
    item->cost += item->body->size;
    replace_older(item);
    if (!item->fifo)
        cache_eviction_add(item, NULL);
    limit_variants(item);
}

static int publish(struct cache_fill *fill, const struct cache_entry *entry,
                   struct cache_body *body, struct cache_reader *reader)
{
    struct cache_store *store = fill->item.store;
    struct cache_item *item = fill->entry = create_entry(&fill->item, entry, body);
    if (!item)
        return -ENOMEM;

    cache_store_lock(store);
    item->serial = ++store->serial;
    /* A purge by tag could not turn later requests away from the fill, so all must ask again. */
    bool is_purged = cache_purge_caught(&fill->item, entry->tags);
    if (fill->item.is_listed && !is_purged) {
        cache_index_add(item, &fill->item);
        cache_index_add_key(item);
        remove_passes(item);
        if (body->state == CACHE_BODY_COMPLETE)
            store_entry(item);
        else
            limit_variants(item);
    }
    cache_index_remove(&fill->item);
    cache_store_unlock(store);

    if (reader)
        cache_reader_open(reader, item);
    release_waiters(fill, is_purged ? START_AGAIN : CACHE_COLLAPSED);
    return 0;
}

int cache_fill_publish(struct cache_fill *fill, const struct cache_entry *entry, uint64_t length,
                       struct cache_reader *reader)
{
    struct cache_store *store = fill->item.store;
    if (length != CACHE_LENGTH_UNKNOWN && length > store->max_object)
        return -EFBIG;
    struct cache_body *body = cache_body_create(store, length);
    return body ? publish(fill, entry, body, reader) : -ENOMEM;
}

int cache_fill_refresh(struct cache_fill *fill, const struct cache_entry *entry,
                       const struct cache_reader *old, struct cache_reader *reader)
{
    if (!cache_reader_is_complete(old))
        return -EINVAL;
    old->item->body->references++;
    return publish(fill, entry, old->item->body, reader);
}

int cache_fill_append(struct cache_fill *fill, struct slice bytes)
{
    return cache_body_append(fill->entry, bytes);
}

static void cut_short(struct cache_item *entry)
{
    cache_store_lock(entry->store);
    cache_index_remove(entry);
    cache_store_unlock(entry->store);
    cache_body_end(entry->body, CACHE_BODY_CUT);
}

bool cache_fill_finish(struct cache_fill *fill)
{
    struct cache_item *item = fill->entry;
    struct cache_body *body = item->body;
    if (body->state != CACHE_BODY_FILLING)
        return item->is_listed;
    if (body->length != CACHE_LENGTH_UNKNOWN && body->size < body->length) {
        cut_short(item);
        return false;
    }
    /* Stored first, so that a reader that has seen the end finds no older entry. */
    cache_store_lock(item->store);
    if (item->is_listed)
        store_entry(item);
    cache_store_unlock(item->store);
    cache_body_end(body, body->is_streaming ? CACHE_BODY_STREAMED : CACHE_BODY_COMPLETE);
    return item->is_listed;
}

void cache_fill_pass(struct cache_fill *fill, uint64_t until_ns)
{
    struct cache_item *item = &fill->item;
    struct cache_shard *shard = cache_shard_of(item->store, item->key_hash);
    cache_store_lock(item->store);
    /* An entry that outgrew the store leaves a pass too. */
    if (fill->entry && !fill->entry->is_listed && item->kind == CACHE_ITEM_FILL)
        cache_index_add(item, NULL);
    if (item->is_listed && item->kind == CACHE_ITEM_FILL) {
        pthread_mutex_lock(&shard->lock);
        item->kind = CACHE_ITEM_PASS;
        item->pass_until_ns = until_ns;
        if (!link_is_listed(&item->by_key))
            list_push(cache_key_bucket(item->store, item->key_hash), &item->by_key);
        pthread_mutex_unlock(&shard->lock);
        remove_passes(item);
        cache_eviction_add(item, NULL);
        if (cache_heap_is_retired(item))
            cache_index_remove(item);
    }
    cache_store_unlock(item->store);
    release_waiters(fill, CACHE_PASS);
}

void cache_fill_close(struct cache_fill *fill)
{
    if (!fill)
        return;
    if (fill->entry) {
        if (fill->entry->body->state == CACHE_BODY_FILLING)
            cut_short(fill->entry);
        cache_item_release(fill->entry);
    } else if (fill->item.kind == CACHE_ITEM_FILL) {
        cache_store_lock(fill->item.store);
        cache_index_remove(&fill->item);
        cache_store_unlock(fill->item.store);
        release_waiters(fill, CACHE_FAILED);
    }
    cache_item_release(&fill->item);
}
