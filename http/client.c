#include "http/client.h"

#include "base/memory.h"
#include "base/queue.h"
#include "base/thread.h"
#include "sched/runtime.h"

/* A connection that was in use this recently is taken on trust. */
#define TRUSTED_IDLE_NS (10 * MILLISECOND)

struct pooled_connection {
    struct queue_link link;
    uint64_t idle_since_ns;
    struct http_connection base;
};

struct shelf {
    CACHE_ALIGNED struct queue idle;
    size_t count;
    struct h2_clients shared;
};

struct http_pool {
    const struct http_endpoint *endpoint;
    size_t max_idle;
    unsigned shelf_count;
    struct shelf shelves[];
};

struct http_pool *http_pool_create(const struct http_endpoint *endpoint,
                                   enum http_pool_sharing sharing, size_t max_idle)
{
    unsigned count = sharing == HTTP_POOL_PER_WORKER ? runtime_workers() : 1;
    struct http_pool *pool = memory_exclusive(sizeof *pool + count * sizeof pool->shelves[0]);
    if (!pool)
        return NULL;
    *pool = (struct http_pool){.endpoint = endpoint, .max_idle = max_idle, .shelf_count = count};
    for (unsigned i = 0; i < count; i++)
        queue_init(&pool->shelves[i].idle);
    return pool;
}

static struct shelf *own_shelf(struct http_pool *pool)
{
    return &pool->shelves[pool->shelf_count > 1 ? thread_index() : 0];
}

static struct pooled_connection *connection_of(struct queue_link *link)
{
    return CONTAINER_OF(link, struct pooled_connection, link);
}

static void disconnect(struct pooled_connection *connection)
{
    stream_close(connection->base.stream, STREAM_DROP);
    free(connection);
}

static void drop_oldest(struct shelf *shelf)
{
    shelf->count--;
    disconnect(connection_of(queue_take_first(&shelf->idle)));
}

void http_pool_destroy(struct http_pool *pool)
{
    for (unsigned i = 0; pool && i < pool->shelf_count; i++)
        while (pool->shelves[i].count > 0)
            drop_oldest(&pool->shelves[i]);
    free(pool);
}

static uint64_t idle_for(const struct pooled_connection *connection)
{
    return clock_between(connection->idle_since_ns, fiber_now());
}

void http_pool_expire(struct http_pool *pool, uint64_t idle_ns)
{
    struct shelf *shelf = own_shelf(pool);
    while (shelf->count > 0 && idle_for(connection_of(queue_first(&shelf->idle))) > idle_ns)
        drop_oldest(shelf);
    h2_clients_expire(&shelf->shared, idle_ns);
}

static struct pooled_connection *take_idle(struct http_pool *pool,
                                           const struct http_call_options *options)
{
    struct shelf *shelf = own_shelf(pool);
    while (shelf->count > 0) {
        struct pooled_connection *connection = connection_of(queue_take_last(&shelf->idle));
        shelf->count--;
        bool trusted =
            options->reuse == HTTP_REUSE_FREELY && idle_for(connection) < TRUSTED_IDLE_NS;
        if (trusted || !stream_was_disturbed(connection->base.stream))
            return connection;
        disconnect(connection);
    }
    return NULL;
}

static int connect_anew(struct http_call *call, const struct http_call_options *options)
{
    struct http_connect_options connecting = {options->connect_until_ns, HTTP_1_1,
                                              options->preamble};
    struct pooled_connection *connection = malloc(sizeof *connection);
    if (!connection)
        return -ENOMEM;
    int result = http_connect(&connection->base, call->pool->endpoint, &connecting, &call->report);
    if (result < 0)
        free(connection);
    else
        call->connection = connection;
    return result;
}

static int open_h1(struct http_call *call, const struct http_call_options *options)
{
    if (options->reuse != HTTP_REUSE_NEVER && options->preamble.size == 0)
        call->connection = take_idle(call->pool, options);
    call->reused = call->connection;
    if (!call->connection)
        TRY(connect_anew(call, options));
    h1_init(&call->h1, H1_CLIENT, call->connection->base.stream, options->arena);
    /* The preamble speaks of one client, so no other may use the connection. */
    call->h1.closes = options->preamble.size > 0;
    call->channel = &call->h1.channel;
    return 0;
}

static int open_h2(struct http_call *call, const struct http_call_options *options)
{
    struct http_pool *pool = call->pool;
    TRY(h2_call_open(&call->h2, &own_shelf(pool)->shared, pool->endpoint, options->arena,
                     options->connect_until_ns, &call->report));
    if (pool->max_idle == 0)
        h2_call_retire_connection(&call->h2);
    call->reused = call->h2.reused;
    call->channel = &call->h2.stream.channel;
    return 0;
}

int http_call_open(struct http_call *call, struct http_pool *pool,
                   const struct http_call_options *options)
{
    memset(call, 0, offsetof(struct http_call, h1));
    call->pool = pool;
    TRY(scope_check());
    return pool->endpoint->version == HTTP_2 && !options->upgrades ? open_h2(call, options)
                                                                   : open_h1(call, options);
}

static void close_h1(struct http_call *call)
{
    struct pooled_connection *connection = call->connection;
    struct stream *stream = connection->base.stream;
    struct shelf *shelf = own_shelf(call->pool);
    if (shelf->count < call->pool->max_idle && h1_conclude(&call->h1) &&
        stream_is_settled(stream) && stream_rest(stream)) {
        connection->idle_since_ns = fiber_now();
        queue_append(&shelf->idle, &connection->link);
        shelf->count++;
    } else {
        disconnect(connection);
    }
}

void http_call_close(struct http_call *call)
{
    if (!call->channel)
        return;
    call->channel = NULL;
    if (call->connection)
        close_h1(call);
    else
        h2_call_close(&call->h2);
}

void http_call_move(struct http_call *to, struct http_call *from)
{
    *to = *from;
    to->channel = &to->h1.channel;
    from->channel = NULL;
}

bool http_call_was_stale(const struct http_call *call, int error)
{
    if (!call->reused || (error != -ERROR_CLOSED && error != -ECONNRESET && error != -EPIPE))
        return false;
    return call->connection ? !h1_has_begun(&call->h1) : call->h2.stream.in.heads == 0;
}
