/* Calls: how each protocol opens and closes one. */
#include "http/client/client.h"

#include "base/log.h"
#include "http/client/pool_internal.h"

/* How calls of one protocol get a connection and give it back. */
struct http_transport {
    /* Sets the call's `channel` and `reused`. */
    int (*open)(struct http_call *call, const struct http_call_options *options);
    void (*close)(struct http_call *call);
    bool (*is_first)(const struct http_call *call);
    bool (*response_has_begun)(const struct http_call *call);
    /* How many calls the server allows on this call's connection. NULL unless it is multiplexed. */
    unsigned (*stream_limit)(const struct http_call *call);
};

static bool is_not_reused(const struct http_call *call)
{
    return !call->reused;
}

static int open_h1(struct http_call *call, const struct http_call_options *options)
{
    TRY(pool_acquire(call, options));
    struct h1 *h1 = &call->state.h1;
    h1_init(h1, H1_CLIENT, call->connection->base.stream, options->arena);
    /* The PROXY protocol header names one client, so no other may use the connection. */
    h1->closes = options->proxy_header.size > 0 && !call->private_connection;
    call->channel = &h1->channel;
    return 0;
}

static void close_tunnel(struct http_call *call)
{
    stream_close(call->connection->base.stream,
                 call->state.h1.channel.write_ended ? STREAM_FINISH : STREAM_DROP);
    free(call->connection);
}

static void close_h1(struct http_call *call)
{
    if (UNLIKELY(!call->pool))
        close_tunnel(call);
    else if (h1_finish(&call->state.h1))
        pool_release(call);
    else
        pool_disconnect(call->connection);
}

static bool h1_response_has_begun(const struct http_call *call)
{
    return h1_has_begun(&call->state.h1);
}

static const struct http_transport h1_transport = {
    .open = open_h1,
    .close = close_h1,
    .is_first = is_not_reused,
    .response_has_begun = h1_response_has_begun,
};

static int open_pipelined(struct http_call *call, const struct http_call_options *options)
{
    struct pipelined_call *pipelined = &call->state.pipelined;
    TRY(pipeline_open(&call->pool->single.pipeline, pipelined, call->pool->endpoint, options->arena,
                      options->connect_until_ns, &call->report));
    call->reused = pipelined->reused;
    call->channel = &pipelined->h1.channel;
    return 0;
}

static void close_pipelined(struct http_call *call)
{
    pipeline_close(&call->pool->single.pipeline, &call->state.pipelined);
}

static bool pipelined_response_has_begun(const struct http_call *call)
{
    return h1_has_begun(&call->state.pipelined.h1);
}

static const struct http_transport pipelined_transport = {
    .open = open_pipelined,
    .close = close_pipelined,
    .is_first = is_not_reused,
    .response_has_begun = pipelined_response_has_begun,
};

static int adopt_shared(struct http_call *call, const struct shared_call *shared,
                        struct http_channel *channel)
{
    if (call->pool->max_idle == 0)
        shared_connection_retire(shared->connection);
    call->reused = shared->reused;
    call->channel = channel;
    return 0;
}

static unsigned stream_limit_of(const struct shared_call *shared)
{
    return shared->connection->protocol->stream_limit(shared->connection);
}

static int open_h2(struct http_call *call, const struct http_call_options *options)
{
    struct http_pool *pool = call->pool;
    struct h2_call *h2 = &call->state.h2;
    TRY(h2_call_open(h2, &pool_of_worker(pool)->shared, pool->endpoint, options->arena,
                     options->connect_until_ns, &call->report));
    return adopt_shared(call, &h2->shared, &h2->stream.channel);
}

static void close_h2(struct http_call *call)
{
    h2_call_close(&call->state.h2);
}

static bool h2_is_first(const struct http_call *call)
{
    return nghttp2_session_get_next_stream_id(call->state.h2.stream.session->nghttp2) == 1;
}

static bool h2_response_has_begun(const struct http_call *call)
{
    return call->state.h2.stream.in.heads > 0;
}

static unsigned h2_stream_limit(const struct http_call *call)
{
    return stream_limit_of(&call->state.h2.shared);
}

static const struct http_transport h2_transport = {
    .open = open_h2,
    .close = close_h2,
    .is_first = h2_is_first,
    .response_has_begun = h2_response_has_begun,
    .stream_limit = h2_stream_limit,
};

#ifdef WEFT_HTTP3
static int open_h3(struct http_call *call, const struct http_call_options *options)
{
    struct http_pool *pool = call->pool;
    struct h3_call *h3 = &call->state.h3;
    TRY(h3_call_open(h3, &pool_of_worker(pool)->shared, pool->endpoint, options->arena,
                     options->connect_until_ns, &call->report));
    return adopt_shared(call, &h3->shared, h3->channel);
}

static void close_h3(struct http_call *call)
{
    h3_call_close(&call->state.h3);
}

static bool h3_is_first(const struct http_call *call)
{
    return h3_call_is_first(&call->state.h3);
}

static bool h3_response_has_begun(const struct http_call *call)
{
    return h3_call_response_has_begun(&call->state.h3);
}

static unsigned h3_stream_limit(const struct http_call *call)
{
    return stream_limit_of(&call->state.h3.shared);
}

static const struct http_transport h3_transport = {
    .open = open_h3,
    .close = close_h3,
    .is_first = h3_is_first,
    .response_has_begun = h3_response_has_begun,
    .stream_limit = h3_stream_limit,
};
#endif

/* A call counts as new from before it connects, since it is in the server's backlog by then. */
static int open_fastcgi(struct http_call *call, const struct http_call_options *options)
{
    bool keeps = call->pool->max_idle > 0 && options->proxy_header.size == 0;
    if (keeps)
        call->pool->new_fastcgi_calls++;
    int result = pool_acquire(call, options);
    if (keeps && (result < 0 || call->reused))
        call->pool->new_fastcgi_calls--;
    TRY(result);
    fastcgi_init(&call->state.fastcgi, call->connection->base.stream, options->arena,
                 keeps ? FASTCGI_KEEP_CONNECTION : FASTCGI_CLOSE_CONNECTION);
    call->channel = &call->state.fastcgi.channel;
    return 0;
}

/* In parts, since a line of the log is short. */
static void log_script_errors(const struct fastcgi *fastcgi)
{
    enum { PATH_SHOWN = 160, PART_SIZE = 700 };
    struct slice text = {fastcgi->errors.data, fastcgi->errors.size};
    for (text = slice_chop(text, '\n'); text.size > 0; text = slice_after(text, PART_SIZE))
        log_warning("FastCGI stderr for %.*s: %.*s%s",
                    SLICE_FORMAT(slice_first(fastcgi->path, PATH_SHOWN)),
                    SLICE_FORMAT(slice_first(text, PART_SIZE)),
                    text.size > PART_SIZE || fastcgi->errors.is_cut ? "..." : "");
}

/* A process of php-fpm stays with its connection. So none is kept while another call may be waiting
 * in the server's backlog for a process to come free. */
static void close_fastcgi(struct http_call *call)
{
    struct fastcgi *fastcgi = &call->state.fastcgi;
    if (fastcgi->reuse == FASTCGI_KEEP_CONNECTION && !call->reused)
        call->pool->new_fastcgi_calls--;
    if (fastcgi_finish(fastcgi) && call->pool->new_fastcgi_calls == 0)
        pool_release(call);
    else
        pool_disconnect(call->connection);
    log_script_errors(fastcgi);
}

static bool fastcgi_response_has_begun(const struct http_call *call)
{
    return call->state.fastcgi.has_begun;
}

static const struct http_transport fastcgi_transport = {
    .open = open_fastcgi,
    .close = close_fastcgi,
    .is_first = is_not_reused,
    .response_has_begun = fastcgi_response_has_begun,
};

/* A protocol that an endpoint may speak is one row here. */
static const struct {
    const struct http_transport *usual, *for_upgrade, *on_one_connection;
} transports[] = {
    [HTTP_1_1] = {&h1_transport, &h1_transport, &pipelined_transport},
    [HTTP_2] = {&h2_transport, &h1_transport, &h2_transport},
    [HTTP_FASTCGI] = {&fastcgi_transport, &fastcgi_transport, NULL},
#ifdef WEFT_HTTP3
    [HTTP_3] = {&h3_transport, &h1_transport, &h3_transport},
#endif
};

static struct http_call *call_of(struct queue_link *link)
{
    return CONTAINER_OF(link, struct http_call, state.link);
}

static bool is_at_stream_limit(struct http_pool *pool)
{
    if (pool->single.open_count == 0)
        return false;
    const struct http_call *newest = call_of(queue_last(&pool->single.open));
    return newest->transport->stream_limit &&
           pool->single.open_count >= newest->transport->stream_limit(newest);
}

static void wake_first_arrival(struct http_pool *pool)
{
    struct queue_link *first = queue_first(&pool->single.arriving);
    if (first)
        condition_broadcast(&call_of(first)->state.turn);
}

/* One call opens at a time, so the others find the connection made, and its limit known. */
static int open_in_turn(struct http_call *call, const struct http_call_options *options)
{
    struct http_pool *pool = call->pool;
    unsigned place = pool->single.open_count + pool->single.arriving_count;
    while (queue_first(&pool->single.arriving) != &call->state.link || is_at_stream_limit(pool)) {
        int result = condition_wait(&call->state.turn, "turn to open", options->connect_until_ns);
        call->held = result < 0 && pool->single.open_count > 0;
        TRY(result);
    }
    TRY(call->transport->open(call, options));
    if (call->transport->stream_limit) {
        call->allowed_streams = call->transport->stream_limit(call);
        call->held = place > call->allowed_streams;
    }
    return 0;
}

static int join_single_connection(struct http_call *call, const struct http_call_options *options)
{
    struct http_pool *pool = call->pool;
    call->state.turn = (struct condition){0};
    queue_append(&pool->single.arriving, &call->state.link);
    pool->single.arriving_count++;
    int result = open_in_turn(call, options);
    pool->single.arriving_count--;
    queue_remove(&call->state.link);
    wake_first_arrival(pool);
    TRY(result);
    queue_append(&pool->single.open, &call->state.link);
    pool->single.open_count++;
    return 0;
}

static void leave_single_connection(struct http_call *call)
{
    queue_remove(&call->state.link);
    call->pool->single.open_count--;
    wake_first_arrival(call->pool);
}

_Static_assert(offsetof(struct http_call, state) + sizeof(((struct http_call *)0)->state) ==
                   sizeof(struct http_call),
               "a member after `state` would not be initialised");

int http_call_open(struct http_call *call, struct http_pool *pool,
                   const struct http_call_options *options)
{
    memset(call, 0, offsetof(struct http_call, state));
    call->pool = pool;
    TRY(scope_check());
    enum http_version version = pool->endpoint->version;
    if (pool->sharing == HTTP_POOL_ONE_CONNECTION) {
        call->transport = transports[version].on_one_connection;
        return join_single_connection(call, options);
    }
    call->transport =
        options->upgrades ? transports[version].for_upgrade : transports[version].usual;
    return call->transport->open(call, options);
}

void http_call_close(struct http_call *call)
{
    if (!call->channel)
        return;
    call->channel = NULL;
    if (!call->connection && call->pool->sharing == HTTP_POOL_ONE_CONNECTION)
        leave_single_connection(call);
    call->transport->close(call);
}

void http_call_move(struct http_call *to, struct http_call *from)
{
    *to = *from;
    to->channel = &to->state.h1.channel;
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
    return call->transport->is_first(call);
}

enum http_call_failure http_call_classify(const struct http_call *call, int error)
{
    if (error == -ERROR_GOING_AWAY)
        return HTTP_CALL_UNPROCESSED;
    if (error == -ERROR_REFUSED)
        return HTTP_CALL_REFUSED;
    bool was_closed = error == -ERROR_CLOSED || error == -ECONNRESET || error == -EPIPE;
    bool is_stale = call->reused && was_closed && !call->transport->response_has_begun(call);
    return is_stale ? HTTP_CALL_STALE : HTTP_CALL_OTHER;
}
