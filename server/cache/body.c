#include "server/cache/body.h"

#include "sched/latch.h"

#include <errno.h>
#include <stdlib.h>

enum {
    LARGEST_BLOCK = 64 * 1024,
    SMALLEST_BLOCK = 2 * 1024, /* but for a body's last */
    FIRST_BLOCK = 8 * 1024,    /* of a body of unknown length */
    SPARE_BLOCK = 16 * 1024,
    LONE_WINDOW = 4 * LARGEST_BLOCK, /* how far a stream runs ahead of its only reader */
};

/* Every block but the last is full. */
struct cache_block {
    struct cache_block *next;
    uint32_t capacity;
    /* From malloc. A stream that gets nothing from the store moves through one such block, which
     * stands for the buffer that relaying it would take. */
    bool is_spare;
    char data[];
};

static void free_block(struct cache_body *body, struct cache_block *block)
{
    if (block->is_spare)
        free(block);
    else
        cache_heap_free(&body->store->heap, block);
}

/* Fills together may take three quarters of the store, so that a burst of them cannot empty it. */
static bool charge(struct cache_body *body, uint64_t bytes)
{
    struct cache_store *store = body->store;
    if (bytes > body->charged) {
        uint64_t more = bytes - body->charged;
        if (atomic_fetch_add(&store->filling_bytes, more) + more > store->size / 4 * 3) {
            store->filling_bytes -= more;
            return false;
        }
    } else {
        store->filling_bytes -= body->charged - bytes;
    }
    body->charged = bytes;
    return true;
}

struct cache_body *cache_body_create(struct cache_store *store, uint64_t length)
{
    size_t size = sizeof(struct cache_body);
    struct cache_body *body = cache_store_allocate(store, size, &size);
    if (!body)
        return NULL;
    *body = (struct cache_body){.store = store,
                                .id = ++store->serial,
                                .length = length,
                                .references = 1,
                                .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP};
    if (length == CACHE_LENGTH_UNKNOWN || charge(body, length))
        return body;
    cache_body_release(body);
    return NULL;
}

void cache_body_release(struct cache_body *body)
{
    if (atomic_fetch_sub(&body->references, 1) > 1)
        return;
    for (struct cache_block *block = body->first, *next; block; block = next) {
        next = block->next;
        free_block(body, block);
    }
    charge(body, 0);
    pthread_mutex_destroy(&body->lock);
    cache_heap_free(&body->store->heap, body);
}

bool cache_body_is_retired(const struct cache_body *body)
{
    for (const struct cache_block *block = body->first; block; block = block->next)
        if (cache_heap_is_retired(block))
            return true;
    return cache_heap_is_retired(body);
}

/* The next three need the body's lock. */

static void wake(struct latch **waiter)
{
    if (*waiter)
        latch_open(*waiter);
    *waiter = NULL;
}

static void wake_followers(struct cache_body *body)
{
    LIST_FOR_EACH(link, &body->followers)
        wake(&CONTAINER_OF(link, struct cache_reader, follower)->latch);
}

/* Gives up the lock while it parks. */
static int await_wake(struct cache_body *body, struct latch **waiter, const char *what,
                      uint64_t until_ns)
{
    struct latch latch;
    latch_init(&latch);
    *waiter = &latch;
    pthread_mutex_unlock(&body->lock);
    int result = latch_wait(&latch, what, until_ns);
    pthread_mutex_lock(&body->lock);
    *waiter = NULL;
    return result;
}

/* Needs the body's lock. */
static void free_what_all_have_read(struct cache_body *body)
{
    uint64_t needed_from = body->size;
    LIST_FOR_EACH(link, &body->followers)
        needed_from =
            MIN(needed_from, CONTAINER_OF(link, struct cache_reader, follower)->needed_from);
    while (body->first && body->first_offset + body->first->capacity <= needed_from) {
        struct cache_block *block = body->first;
        body->first = block->next;
        body->first_offset += block->capacity;
        free_block(body, block);
    }
    if (!body->first)
        body->last = NULL;
}

/* Parks until a streaming body holds at most `window` bytes. */
static int await_readers(struct cache_body *body, uint64_t window)
{
    int result = 0;
    pthread_mutex_lock(&body->lock);
    while (result == 0) {
        free_what_all_have_read(body);
        const struct link *reader = body->followers.first;
        if (!reader)
            result = -EPIPE;
        else if (body->size - body->first_offset <=
                 (reader->next ? window : MIN(window, LONE_WINDOW)))
            break;
        else
            result = await_wake(body, &body->fill_latch, "the cache's slowest reader", NEVER);
    }
    pthread_mutex_unlock(&body->lock);
    return result;
}

static struct cache_block *allocate_block(struct cache_body *body)
{
    uint64_t length = body->length, held = body->capacity - body->first_offset;
    bool is_known = length != CACHE_LENGTH_UNKNOWN;
    size_t wanted = is_known ? length - body->size : MAX(body->size, FIRST_BLOCK);
    wanted = MIN(wanted, MIN(LARGEST_BLOCK, MAX(body->store->size / 16, SMALLEST_BLOCK)));
    if ((!is_known || body->is_streaming) && !charge(body, held + wanted))
        return NULL;

    struct cache_block *block;
    size_t size = sizeof *block + wanted;
    block = cache_store_allocate(body->store, sizeof *block + MIN(wanted, SMALLEST_BLOCK), &size);
    if (block)
        *block = (struct cache_block){.capacity = (uint32_t)(size - sizeof *block)};
    return block;
}

static int allocate_streaming_block(struct cache_body *body, struct cache_block **block)
{
    TRY(await_readers(body, body->store->max_object));
    while (!(*block = allocate_block(body)) && body->first)
        TRY(await_readers(body, body->size - body->first_offset - 1));
    if (*block)
        return 0;
    *block = malloc(sizeof **block + SPARE_BLOCK);
    if (!*block)
        return -ENOMEM;
    **block = (struct cache_block){.capacity = SPARE_BLOCK, .is_spare = true};
    return 0;
}

static void start_streaming(struct cache_item *entry)
{
    cache_store_lock(entry->store);
    cache_index_remove(entry);
    cache_store_unlock(entry->store);
    entry->body->is_streaming = true;
}

static int add_block(struct cache_item *entry)
{
    struct cache_body *body = entry->body;
    struct cache_block *block = NULL;
    if (!body->is_streaming && (!entry->is_listed || !(block = allocate_block(body))))
        start_streaming(entry);
    if (!block)
        TRY(allocate_streaming_block(body, &block));

    pthread_mutex_lock(&body->lock);
    *(body->last ? &body->last->next : &body->first) = block;
    body->last = block;
    pthread_mutex_unlock(&body->lock);
    body->capacity += block->capacity;
    return 0;
}

int cache_body_append(struct cache_item *entry, struct slice bytes)
{
    struct cache_body *body = entry->body;
    if (bytes.size > body->length - body->size)
        return -EMSGSIZE;
    if (!body->is_streaming && body->size + bytes.size > body->store->max_object)
        start_streaming(entry);

    while (bytes.size) {
        if (body->size == body->capacity)
            TRY(add_block(entry));
        size_t room = body->capacity - body->size;
        struct slice part = slice_first(bytes, room);
        slice_put_large(body->last->data + body->last->capacity - room, part);
        bytes = slice_after(bytes, part.size);

        pthread_mutex_lock(&body->lock);
        body->size += part.size;
        wake_followers(body);
        pthread_mutex_unlock(&body->lock);
    }
    return 0;
}

void cache_body_end(struct cache_body *body, enum cache_body_state state)
{
    pthread_mutex_lock(&body->lock);
    struct cache_block *last = body->last;
    if (body->capacity > body->size && !last->is_spare) {
        last->capacity -= (uint32_t)(body->capacity - body->size);
        cache_heap_shrink(&body->store->heap, last, sizeof *last + last->capacity);
    }
    if (state != CACHE_BODY_CUT)
        body->length = body->size;
    body->state = state;
    wake_followers(body);
    pthread_mutex_unlock(&body->lock);
    charge(body, 0);
}

void cache_body_follow(struct cache_body *body, struct cache_reader *reader)
{
    reader->is_following = true;
    pthread_mutex_lock(&body->lock);
    list_push(&body->followers, &reader->follower);
    pthread_mutex_unlock(&body->lock);
}

void cache_body_unfollow(struct cache_body *body, struct cache_reader *reader)
{
    pthread_mutex_lock(&body->lock);
    link_remove(&reader->follower);
    wake(&body->fill_latch);
    pthread_mutex_unlock(&body->lock);
}

/* The reader's offset lies before the body's size. */
static struct slice take_piece(const struct cache_body *body, struct cache_reader *reader)
{
    if (!reader->block || reader->block_offset < body->first_offset ||
        reader->block_offset > reader->offset) {
        reader->block = body->first;
        reader->block_offset = body->first_offset;
    }
    while (reader->offset >= reader->block_offset + reader->block->capacity) {
        reader->block_offset += reader->block->capacity;
        reader->block = reader->block->next;
    }
    uint64_t end = MIN(body->size, reader->block_offset + reader->block->capacity);
    struct slice piece = {reader->block->data + (reader->offset - reader->block_offset),
                          end - reader->offset};
    reader->offset = end;
    return piece;
}

/* The reader is done with its last piece. Needs the body's lock. */
static void note_progress(struct cache_body *body, struct cache_reader *reader)
{
    if (body->fill_latch) {
        uint64_t first_end = body->first_offset + body->first->capacity;
        if (reader->needed_from < first_end && reader->offset >= first_end)
            wake(&body->fill_latch);
    }
    reader->needed_from = reader->offset;
}

int cache_body_read(struct cache_body *body, struct cache_reader *reader, uint64_t until_ns,
                    struct slice *piece)
{
    *piece = (struct slice){0};
    if (!reader->is_following) {
        if (reader->offset < body->size)
            *piece = take_piece(body, reader);
        return 0;
    }

    int result = 0;
    pthread_mutex_lock(&body->lock);
    note_progress(body, reader);
    while (result == 0 && reader->offset >= body->size && body->state == CACHE_BODY_FILLING)
        result = until_ns ? await_wake(body, &reader->latch, "a cache fill", until_ns) : -ETIME;
    if (result == 0 && reader->offset < body->first_offset)
        result = -ESPIPE;
    else if (result == 0 && reader->offset < body->size)
        *piece = take_piece(body, reader);
    else if (result == 0 && body->state == CACHE_BODY_CUT)
        result = -EPIPE;
    pthread_mutex_unlock(&body->lock);
    return result;
}
