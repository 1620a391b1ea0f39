#include "http/client.h"

#include "base/memory.h"
#include "base/queue.h"
#include "base/thread.h"
#include "net/socket.h"
#include "sched/runtime.h"
#include "tls/stream.h"

/* A connection that was in use this recently is taken on trust. */
#define TRUSTED_IDLE_NS (10 * MILLISECOND)

struct http_connection {
    struct queue_link link;
    uint64_t idle_since_ns;
    struct stream *stream;
    struct socket socket;
};

struct shelf {
    CACHE_ALIGNED struct queue idle;
    size_t count;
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

static struct http_connection *connection_of(struct queue_link *link)
{
    return CONTAINER_OF(link, struct http_connection, link);
}

static void disconnect(struct http_connection *connection)
{
    stream_close(connection->stream, STREAM_DROP);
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

static uint64_t idle_for(const struct http_connection *connection)
{
    return clock_between(connection->idle_since_ns, fiber_now());
}

void http_pool_expire(struct http_pool *pool, uint64_t idle_ns)
{
    struct shelf *shelf = own_shelf(pool);
    while (shelf->count > 0 && idle_for(connection_of(queue_first(&shelf->idle))) > idle_ns)
        drop_oldest(shelf);
}

static struct http_connection *take_idle(struct http_pool *pool,
                                         const struct http_call_options *options)
{
    struct shelf *shelf = own_shelf(pool);
    while (shelf->count > 0) {
        struct http_connection *connection = connection_of(queue_take_last(&shelf->idle));
        shelf->count--;
        bool trusted =
            options->reuse == HTTP_REUSE_FREELY && idle_for(connection) < TRUSTED_IDLE_NS;
        if (trusted || !stream_was_disturbed(connection->stream))
            return connection;
        disconnect(connection);
    }
    return NULL;
}

/* Each address gets an even share of the time that is left. The first failure is the one reported,
 * since a later one is often only that the machine has no IPv6. */
static int connect_any(struct socket *socket, const struct address_list *addresses,
                       uint64_t until_ns)
{
    int first_failure = -ERROR_DNS;
    for (unsigned i = 0; i < addresses->count; i++) {
        uint64_t share_ns = clock_between(fiber_now(), until_ns) / (addresses->count - i);
        int result = socket_connect(socket, &addresses->items[i], fiber_after(share_ns));
        if (result == 0 || result == -ECANCELED || result == -ETIMEDOUT)
            return result;
        if (i == 0)
            first_failure = result;
    }
    return first_failure;
}

static int establish(struct http_call *call, struct http_connection *connection, uint64_t until_ns)
{
    const struct http_endpoint *endpoint = call->pool->endpoint;
    uint64_t began_ns = fiber_now();
    TRY(connect_any(&connection->socket, &endpoint->addresses, until_ns));
    connection->stream = &connection->socket.stream;
    call->connect_ns = clock_between(began_ns, fiber_now());
    if (!endpoint->tls)
        return 0;

    int result = tls_connect(&connection->stream, endpoint->tls, endpoint->server_name, until_ns,
                             &call->cause);
    call->handshake_ns = clock_now() - began_ns - call->connect_ns;
    if (result < 0)
        stream_close(connection->stream, STREAM_DROP);
    return result == -ERROR_CLOSED ? -ECONNRESET : result;
}

static int connect_anew(struct http_call *call, uint64_t until_ns)
{
    struct http_connection *connection = malloc(sizeof *connection);
    if (!connection)
        return -ENOMEM;
    int result = establish(call, connection, until_ns);
    if (result < 0)
        free(connection);
    else
        call->connection = connection;
    return result;
}

int http_call_open(struct http_call *call, struct http_pool *pool,
                   const struct http_call_options *options)
{
    memset(call, 0, offsetof(struct http_call, h1));
    call->pool = pool;
    TRY(scope_check());
    if (options->reuse != HTTP_REUSE_NEVER)
        call->connection = take_idle(pool, options);
    call->reused = call->connection;
    if (!call->connection)
        TRY(connect_anew(call, options->connect_until_ns));

    h1_init(&call->h1, H1_CLIENT, call->connection->stream, options->arena);
    call->channel = &call->h1.channel;
    return 0;
}

void http_call_close(struct http_call *call)
{
    if (!call->channel)
        return;
    call->channel = NULL;
    struct http_connection *connection = call->connection;
    struct shelf *shelf = own_shelf(call->pool);
    if (shelf->count < call->pool->max_idle && h1_conclude(&call->h1) &&
        stream_is_settled(connection->stream) && stream_rest(connection->stream)) {
        connection->idle_since_ns = fiber_now();
        queue_append(&shelf->idle, &connection->link);
        shelf->count++;
    } else {
        disconnect(connection);
    }
}

bool http_call_was_stale(const struct http_call *call, int error)
{
    return call->reused && call->h1.in.parsed == 0 &&
           (error == -ERROR_CLOSED || error == -ECONNRESET || error == -EPIPE);
}
