#include "server/cache/compressed_copy.h"

#include "server/request/body_writer.h"

struct copy_writer {
    struct body_writer writer;
    struct compressed_copy *copy;
};

static struct compressed_copy *copy_of(struct body_writer *writer)
{
    return CONTAINER_OF(writer, struct copy_writer, writer)->copy;
}

static void close_fill(struct compressed_copy *copy)
{
    cache_fill_close(copy->fill);
    copy->fill = NULL;
}

static int write_piece(struct body_writer *writer, struct slice piece)
{
    struct compressed_copy *copy = copy_of(writer);
    if (copy->fill && cache_fill_append(copy->fill, piece) < 0)
        close_fill(copy);
    return body_writer_pass(writer, piece);
}

static int end(struct body_writer *writer, const struct http_fields *trailers)
{
    struct compressed_copy *copy = copy_of(writer);
    if (copy->fill)
        cache_fill_finish(copy->fill);
    close_fill(copy);
    return body_writer_pass_end(writer, trailers);
}

/* Its key's data is NULL when memory is out. */
static struct cache_query query_for(const struct compressed_copy *copy, enum compression coding)
{
    struct cache_query query = copy->request->query;
    query.key =
        ARENA_JOIN(copy->request->exchange->arena, SLICE("compressed "),
                   slice_of(compression_names[coding]), query.key, copy->plain->entry->variant);
    return query;
}

static bool is_current(const struct compressed_copy *copy, const struct cache_reader *found)
{
    uint64_t id = cache_reader_body_id(copy->plain);
    return slice_equals(found->entry->head, (struct slice){(const char *)&id, sizeof id});
}

/* A copy that is still being made goes at the pace of another client, so it is not used. */
static bool use_compressed(struct handler_hooks *hooks, enum compression coding, uint64_t *length)
{
    struct compressed_copy *copy = CONTAINER_OF(hooks, struct compressed_copy, hooks);
    struct cache_query query = query_for(copy, coding);
    if (query.key.data &&
        cache_find(copy->request->route->store, &query, &copy->reader) == CACHE_FOUND &&
        is_current(copy, &copy->reader) && cache_reader_is_complete(&copy->reader)) {
        *length = cache_reader_length(&copy->reader);
        return true;
    }
    cache_reader_close(&copy->reader);
    return false;
}

static bool begin_fill(struct compressed_copy *copy, enum compression coding)
{
    struct cache_store *store = copy->request->route->store;
    struct cache_query query = query_for(copy, coding);
    CACHE_READER(seen);
    CACHE_READER(newer);
    if (!query.key.data ||
        (cache_find(store, &query, &seen) == CACHE_FOUND && is_current(copy, &seen)) ||
        cache_fill_begin(store, &query, seen.entry, CACHE_NO_WAIT, 0, &newer, &copy->fill) !=
            CACHE_FILLING)
        return false;
    uint64_t id = cache_reader_body_id(copy->plain);
    struct cache_entry entry = {.head = {(const char *)&id, sizeof id},
                                .tags = copy->plain->entry->tags};
    return cache_fill_publish(copy->fill, &entry, CACHE_LENGTH_UNKNOWN, NULL) == 0;
}

static int on_compressing(struct handler_hooks *hooks, enum compression coding)
{
    struct compressed_copy *copy = CONTAINER_OF(hooks, struct compressed_copy, hooks);
    struct exchange *exchange = copy->request->exchange;
    struct copy_writer *writer = arena_allocate(exchange->arena, sizeof *writer);
    if (!writer || !begin_fill(copy, coding)) {
        close_fill(copy);
        return 0;
    }
    *writer = (struct copy_writer){{write_piece, body_writer_pass_flush, .end = end}, copy};
    return exchange_push_writer(exchange, &writer->writer);
}

void compressed_copy_begin(struct compressed_copy *copy, struct cache_request *request,
                           const struct cache_reader *plain)
{
    *copy = (struct compressed_copy){
        .hooks = {.use_compressed = use_compressed, .on_compressing = on_compressing},
        .request = request,
        .plain = plain};
    request->exchange->hooks = &copy->hooks;
}

void compressed_copy_end(struct compressed_copy *copy)
{
    copy->request->exchange->hooks = NULL;
    close_fill(copy);
    cache_reader_close(&copy->reader);
}
