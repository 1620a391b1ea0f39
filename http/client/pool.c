/* A pool's idle connections. */
#include "http/client/pool_internal.h"

#include "sched/runtime.h"

/* A connection that was in use this recently is reused without checking that it is still open. */
#define TRUSTED_IDLE_NS (10 * MILLISECOND)

struct http_pool *http_pool_create(const struct http_endpoint *endpoint,
                                   enum http_pool_sharing sharing, size_t max_idle)
{
    unsigned count = sharing == HTTP_POOL_PER_WORKER ? runtime_workers() : 1;
    struct http_pool *pool = memory_exclusive(sizeof *pool + count * sizeof pool->worker_pools[0]);
    if (!pool)
        return NULL;
    *pool = (struct http_pool){
        .endpoint = endpoint, .max_idle = max_idle, .sharing = sharing, .worker_count = count};
    queue_init(&pool->single.arriving);
    queue_init(&pool->single.open);
    for (unsigned i = 0; i < count; i++)
        queue_init(&pool->worker_pools[i].idle);
    return pool;
}

static struct pooled_connection *connection_of(struct queue_link *link)
{
    return CONTAINER_OF(link, struct pooled_connection, link);
}

void pool_disconnect(struct pooled_connection *connection)
{
    stream_close(connection->base.stream, STREAM_DROP);
    free(connection);
}

static void drop_oldest(struct worker_pool *worker_pool)
{
    worker_pool->count--;
    pool_disconnect(connection_of(queue_take_first(&worker_pool->idle)));
}

void http_pool_destroy(struct http_pool *pool)
{
    if (!pool)
        return;
    pipeline_disconnect(&pool->single.pipeline);
    for (unsigned i = 0; i < pool->worker_count; i++)
        while (pool->worker_pools[i].count > 0)
            drop_oldest(&pool->worker_pools[i]);
    free(pool);
}

static uint64_t idle_for(const struct pooled_connection *connection)
{
    return clock_between(connection->idle_since_ns, fiber_now());
}

bool http_pool_expire(struct http_pool *pool, uint64_t idle_ns)
{
    struct worker_pool *worker_pool = pool_of_worker(pool);
    while (worker_pool->count > 0 &&
           idle_for(connection_of(queue_first(&worker_pool->idle))) > idle_ns)
        drop_oldest(worker_pool);
    shared_connections_expire(&worker_pool->shared, idle_ns);
    return worker_pool->count > 0 || !list_is_empty(&worker_pool->shared.usable);
}

static struct pooled_connection *take_idle(struct http_pool *pool,
                                           const struct http_call_options *options)
{
    struct worker_pool *worker_pool = pool_of_worker(pool);
    while (worker_pool->count > 0) {
        struct pooled_connection *connection = connection_of(queue_take_last(&worker_pool->idle));
        worker_pool->count--;
        bool trusted =
            options->reuse == HTTP_REUSE_FREELY && idle_for(connection) < TRUSTED_IDLE_NS;
        if (io_attach(&connection->base.socket.recv) &&
            (trusted || !stream_has_unexpected_input(connection->base.stream)))
            return connection;
        pool_disconnect(connection);
    }
    return NULL;
}

static struct pooled_connection *take_private(struct pooled_connection **place)
{
    struct pooled_connection *connection = *place;
    *place = NULL;
    if (!connection || !stream_has_unexpected_input(connection->base.stream))
        return connection;
    pool_disconnect(connection);
    return NULL;
}

static int connect_anew(struct http_call *call, const struct http_call_options *options)
{
    struct http_connect_options connecting = {options->connect_until_ns, HTTP_1_1,
                                              .proxy_header = options->proxy_header};
    struct pooled_connection *connection = malloc(sizeof *connection);
    if (!connection)
        return -ENOMEM;
    int result = http_connect(&connection->base, call->pool->endpoint, &connecting, &call->report);
    if (result < 0) {
        free(connection);
        return result;
    }
    /* A private connection follows its client from worker to worker. A multishot receive cannot. */
    if (!call->private_connection && !address_is_path(&call->pool->endpoint->addresses.items[0]))
        io_allow_multishot(&connection->base.socket.recv);
    call->connection = connection;
    return 0;
}

int pool_acquire(struct http_call *call, const struct http_call_options *options)
{
    call->private_connection = options->private_connection;
    if (UNLIKELY(call->private_connection))
        call->connection = take_private(call->private_connection);
    else if (options->reuse != HTTP_REUSE_NEVER && options->proxy_header.size == 0)
        call->connection = take_idle(call->pool, options);
    call->reused = call->connection;
    return call->connection ? 0 : connect_anew(call, options);
}

static void return_to_pool(struct http_pool *pool, struct pooled_connection *connection)
{
    struct worker_pool *worker_pool = pool_of_worker(pool);
    if (worker_pool->count >= pool->max_idle) {
        pool_disconnect(connection);
        return;
    }
    io_detach(&connection->base.socket.recv);
    connection->idle_since_ns = fiber_now();
    queue_append(&worker_pool->idle, &connection->link);
    worker_pool->count++;
}

void pool_release(struct http_call *call)
{
    struct stream *stream = call->connection->base.stream;
    if (!stream_is_settled(stream) || !stream_release_buffers(stream))
        pool_disconnect(call->connection);
    else if (UNLIKELY(call->private_connection))
        *call->private_connection = call->connection;
    else
        return_to_pool(call->pool, call->connection);
}

void http_close_private_connection(struct pooled_connection *connection)
{
    pool_disconnect(connection);
}
