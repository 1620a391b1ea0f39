#include "http/client/client.h"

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

struct worker_pool {
    CACHE_ALIGNED struct queue idle;
    size_t count;
    struct h2_clients shared;
};

struct http_pool {
    const struct http_endpoint *endpoint;
    size_t max_idle;
    enum http_pool_sharing sharing;
    struct {
        struct queue arriving, open; /* calls, the oldest first */
        unsigned arriving_count, open_count;
        struct pipeline pipeline;
    } single; /* for HTTP_POOL_ONE_CONNECTION */
    unsigned worker_count;
    struct worker_pool worker_pools[];
};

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

static struct worker_pool *own_worker_pool(struct http_pool *pool)
{
    return &pool->worker_pools[pool->worker_count > 1 ? thread_index() : 0];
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

static void drop_oldest(struct worker_pool *worker_pool)
{
    worker_pool->count--;
    disconnect(connection_of(queue_take_first(&worker_pool->idle)));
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
    struct worker_pool *worker_pool = own_worker_pool(pool);
    while (worker_pool->count > 0 &&
           idle_for(connection_of(queue_first(&worker_pool->idle))) > idle_ns)
        drop_oldest(worker_pool);
    h2_clients_expire(&worker_pool->shared, idle_ns);
    return worker_pool->count > 0 || !list_is_empty(&worker_pool->shared.usable);
}

static struct pooled_connection *take_idle(struct http_pool *pool,
                                           const struct http_call_options *options)
{
    struct worker_pool *worker_pool = own_worker_pool(pool);
    while (worker_pool->count > 0) {
        struct pooled_connection *connection = connection_of(queue_take_last(&worker_pool->idle));
        worker_pool->count--;
        bool trusted =
            options->reuse == HTTP_REUSE_FREELY && idle_for(connection) < TRUSTED_IDLE_NS;
        if (io_attach(&connection->base.socket.recv) &&
            (trusted || !stream_has_unexpected_input(connection->base.stream)))
            return connection;
        disconnect(connection);
    }
    return NULL;
}

static struct pooled_connection *take_private(struct pooled_connection **place)
{
    struct pooled_connection *connection = *place;
    *place = NULL;
    if (!connection || !stream_has_unexpected_input(connection->base.stream))
        return connection;
    disconnect(connection);
    return NULL;
}

static int connect_anew(struct http_call *call, const struct http_call_options *options)
{
    struct http_connect_options connecting = {options->connect_until_ns, HTTP_1_1,
                                              options->proxy_header};
    struct pooled_connection *connection = malloc(sizeof *connection);
    if (!connection)
        return -ENOMEM;
    int result = http_connect(&connection->base, call->pool->endpoint, &connecting, &call->report);
    if (result < 0) {
        free(connection);
        return result;
    }
    /* A private connection follows its client from worker to worker, which a tap cannot. */
    if (!call->private_connection && !address_is_path(&call->pool->endpoint->addresses.items[0]))
        io_allow_multishot(&connection->base.socket.recv);
    call->connection = connection;
    return 0;
}

static int open_h1(struct http_call *call, const struct http_call_options *options)
{
    call->private_connection = options->private_connection;
    if (UNLIKELY(call->private_connection))
        call->connection = take_private(call->private_connection);
    else if (options->reuse != HTTP_REUSE_NEVER && options->proxy_header.size == 0)
        call->connection = take_idle(call->pool, options);
    call->reused = call->connection;
    if (!call->connection)
        TRY(connect_anew(call, options));
    h1_init(&call->h1, H1_CLIENT, call->connection->base.stream, options->arena);
    /* The proxy_header speaks of one client, so no other may use the connection. */
    call->h1.closes = options->proxy_header.size > 0 && !call->private_connection;
    call->channel = &call->h1.channel;
    return 0;
}

static int open_h2(struct http_call *call, const struct http_call_options *options)
{
    struct http_pool *pool = call->pool;
    TRY(h2_call_open(&call->h2, &own_worker_pool(pool)->shared, pool->endpoint, options->arena,
                     options->connect_until_ns, &call->report));
    if (pool->max_idle == 0)
        h2_call_retire_connection(&call->h2);
    call->reused = call->h2.reused;
    call->channel = &call->h2.stream.channel;
    return 0;
}

static int open_pipelined(struct http_call *call, const struct http_call_options *options)
{
    TRY(pipeline_open(&call->pool->single.pipeline, &call->pipelined, call->pool->endpoint,
                      options->arena, options->connect_until_ns, &call->report));
    call->reused = call->pipelined.reused;
    call->channel = &call->pipelined.h1.channel;
    return 0;
}

static struct http_call *call_of(struct queue_link *link)
{
    return CONTAINER_OF(link, struct http_call, link);
}

static bool speaks_h2(const struct http_pool *pool)
{
    return pool->endpoint->version == HTTP_2;
}

static unsigned streams_allowed_beside(const struct http_call *call)
{
    return nghttp2_session_get_remote_settings(call->h2.stream.session->nghttp2,
                                               NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
}

static bool is_full(struct http_pool *pool)
{
    unsigned count = pool->single.open_count;
    return speaks_h2(pool) && count > 0 &&
           count >= streams_allowed_beside(call_of(queue_last(&pool->single.open)));
}

static void wake_first_arrival(struct http_pool *pool)
{
    struct queue_link *first = queue_first(&pool->single.arriving);
    if (first)
        condition_broadcast(&call_of(first)->turn);
}

/* One call opens at a time, so the others find the connection made, and its limit known. */
static int open_in_turn(struct http_call *call, const struct http_call_options *options)
{
    struct http_pool *pool = call->pool;
    unsigned place = pool->single.open_count + pool->single.arriving_count;
    while (queue_first(&pool->single.arriving) != &call->link || is_full(pool)) {
        int result = condition_wait(&call->turn, "turn to open", options->connect_until_ns);
        call->held = result < 0 && pool->single.open_count > 0;
        TRY(result);
    }
    if (!speaks_h2(pool))
        return open_pipelined(call, options);
    TRY(open_h2(call, options));
    call->allowed_streams = streams_allowed_beside(call);
    call->held = place > call->allowed_streams;
    return 0;
}

static int open_shared(struct http_call *call, const struct http_call_options *options)
{
    struct http_pool *pool = call->pool;
    call->turn = (struct condition){0};
    queue_append(&pool->single.arriving, &call->link);
    pool->single.arriving_count++;
    int result = open_in_turn(call, options);
    pool->single.arriving_count--;
    queue_remove(&call->link);
    wake_first_arrival(pool);
    TRY(result);
    queue_append(&pool->single.open, &call->link);
    pool->single.open_count++;
    return 0;
}

static void close_shared(struct http_call *call)
{
    struct http_pool *pool = call->pool;
    queue_remove(&call->link);
    pool->single.open_count--;
    wake_first_arrival(pool);
    if (speaks_h2(pool))
        h2_call_close(&call->h2);
    else
        pipeline_close(&pool->single.pipeline, &call->pipelined);
}

int http_call_open(struct http_call *call, struct http_pool *pool,
                   const struct http_call_options *options)
{
    memset(call, 0, offsetof(struct http_call, h1));
    call->pool = pool;
    TRY(scope_check());
    if (pool->sharing == HTTP_POOL_ONE_CONNECTION)
        return open_shared(call, options);
    return speaks_h2(pool) && !options->upgrades ? open_h2(call, options) : open_h1(call, options);
}

static bool can_carry_another(struct http_call *call)
{
    struct stream *stream = call->connection->base.stream;
    return h1_finish(&call->h1) && stream_is_settled(stream) && stream_release_buffers(stream);
}

static void return_to_pool(struct http_pool *pool, struct pooled_connection *connection)
{
    struct worker_pool *worker_pool = own_worker_pool(pool);
    if (worker_pool->count >= pool->max_idle) {
        disconnect(connection);
        return;
    }
    io_detach(&connection->base.socket.recv);
    connection->idle_since_ns = fiber_now();
    queue_append(&worker_pool->idle, &connection->link);
    worker_pool->count++;
}

static void close_tunnel(struct http_call *call)
{
    stream_close(call->connection->base.stream,
                 call->h1.channel.write_ended ? STREAM_FINISH : STREAM_DROP);
    free(call->connection);
}

static void close_h1(struct http_call *call)
{
    if (UNLIKELY(!call->pool))
        close_tunnel(call);
    else if (!can_carry_another(call))
        disconnect(call->connection);
    else if (UNLIKELY(call->private_connection))
        *call->private_connection = call->connection;
    else
        return_to_pool(call->pool, call->connection);
}

void http_call_close(struct http_call *call)
{
    if (!call->channel)
        return;
    call->channel = NULL;
    if (call->connection)
        close_h1(call);
    else if (call->pool->sharing == HTTP_POOL_ONE_CONNECTION)
        close_shared(call);
    else
        h2_call_close(&call->h2);
}

void http_close_private_connection(struct pooled_connection *connection)
{
    disconnect(connection);
}

void http_call_move(struct http_call *to, struct http_call *from)
{
    *to = *from;
    to->channel = &to->h1.channel;
    to->pool = NULL;
    to->private_connection = NULL;
    from->channel = NULL;
}

size_t http_call_undelivered(const struct http_call *call)
{
    return call->connection ? socket_undelivered(&call->connection->base.socket) : 0;
}

bool http_call_is_first(const struct http_call *call)
{
    if (call->connection || !speaks_h2(call->pool))
        return !call->reused;
    return nghttp2_session_get_next_stream_id(call->h2.stream.session->nghttp2) == 1;
}

bool http_call_was_stale(const struct http_call *call, int error)
{
    if (!call->reused || (error != -ERROR_CLOSED && error != -ECONNRESET && error != -EPIPE))
        return false;
    if (call->connection)
        return !h1_has_begun(&call->h1);
    return speaks_h2(call->pool) ? call->h2.stream.in.heads == 0
                                 : !h1_has_begun(&call->pipelined.h1);
}

enum http_call_failure http_call_classify(const struct http_call *call, int error)
{
    if (error == -ERROR_GOING_AWAY)
        return HTTP_CALL_UNPROCESSED;
    if (error == -ERROR_REFUSED)
        return HTTP_CALL_REFUSED;
    return http_call_was_stale(call, error) ? HTTP_CALL_STALE : HTTP_CALL_OTHER;
}
