#include "server/listener/connection.h"

#include "http/h1/h1.h"
#include "http/h2/server.h"
#include "net/hangup.h"
#include "sched/runtime.h"
#include "server/listener/connection_limit.h"
#include "server/listener/connection_setup.h"
#include "server/listener/listener.h"
#include "server/request/tunnel.h"
#include "server/tcp/tcp_proxy.h"

#include <stdlib.h>
#include <unistd.h>

enum { ARENA_STORAGE = 4096 };

static const struct listener_timeouts *timeouts_of(const struct connection *connection)
{
    return &listener_settings(connection->listener)->timeouts;
}

/* A cancel drops what is unsent, and a reset keeps that from looking like the end of a body. */
static int close_connection(struct connection *connection, enum stream_ending ending)
{
    if (connection->h2)
        h2_server_destroy(connection->h2);
    client_extras_close_resources(connection->extras);
    if (scope_check() < 0 && ending != STREAM_RESET)
        ending = stream_has_backlog(connection->stream) ? STREAM_RESET : STREAM_DROP;
    stream_close(connection->stream, ending);
    if (connection->open_gauge)
        metric_add(connection->open_gauge, -1);
    return 0;
}

static struct client describe_client(struct connection *connection,
                                     const struct listener_binding *binding)
{
    return (struct client){.peer = connection->peer,
                           .is_unknown = connection->has_unknown_peer,
                           .fd = connection->socket.fd,
                           .tls = stream_is_layered(connection->stream) ? connection->stream : NULL,
                           .alt_svc = binding->alt_svc,
                           .listener_name = binding->config->name,
                           .listener_index = binding->index,
                           .idle_until_ns = &connection->listener->idle_until_ns,
                           .extras = &connection->extras};
}

static void dispatch_watched(struct connection *connection, struct exchange *exchange,
                             const struct listener_binding *binding)
{
    HANGUP_WATCH(watch, connection->stream,
                 binding->config->half_close ? HANGUP_ON_RESET : HANGUP_ON_FIN);
    exchange->watch = &watch;
    listener_dispatch(exchange, binding, 0);
    exchange->watch = NULL;
}

static bool ends_in_reset(enum failure failure)
{
    return failure == FAILURE_CLIENT_STALLED || failure == FAILURE_INJECTED_RESET;
}

/* Returns whether the connection goes on, and otherwise how it ends. */
static bool serve_request(struct connection *connection, enum stream_ending *ending)
{
    ARENA(arena, ARENA_STORAGE);
    struct h1 h1;
    h1_init(&h1, H1_SERVER, connection->stream, &arena);
    struct client client;
    struct exchange exchange = {.arena = &arena, .client = &client, .channel = &h1.channel};

    int result = http_read_head(&h1.channel, &exchange.original,
                                fiber_after(timeouts_of(connection)->head_ns));
    const struct listener_binding *binding = listener_binding(connection->listener);
    client = describe_client(connection, binding);
    if (LIKELY(result == 0)) {
        dispatch_watched(connection, &exchange, binding);
        if (UNLIKELY(exchange.tunnel))
            tunnel_run(&exchange);
    } else if (result != -ECANCELED && h1_has_begun(&h1)) {
        listener_dispatch(&exchange, binding, result);
    } else {
        *ending = STREAM_FINISH;
        return false;
    }

    if (LIKELY(h1_finish(&h1)))
        return true;
    *ending = ends_in_reset(exchange.outcome.failure) ? STREAM_RESET : h1_ending(&h1);
    return false;
}

static bool await_request(struct connection *connection)
{
    return stream_hibernate(
        connection->stream,
        listener_idle_limit(connection->listener, timeouts_of(connection)->keepalive_ns));
}

static int serve_requests(struct connection *connection)
{
    enum stream_ending ending;
    while (serve_request(connection, &ending)) {
        if (await_request(connection))
            return 0;
        /* The next request is here already. */
        if (fiber_safepoint() < 0)
            return close_connection(connection, STREAM_DROP);
    }
    return close_connection(connection, ending);
}

static void serve_stream(struct http_channel *channel, void *argument)
{
    struct connection *connection = argument;
    struct client client;
    struct exchange exchange = {.arena = channel->arena, .client = &client, .channel = channel};
    int result = http_read_head(channel, &exchange.original, NEVER);
    const struct listener_binding *binding = listener_binding(connection->listener);
    client = describe_client(connection, binding);
    listener_dispatch(&exchange, binding, result);
    if (UNLIKELY(exchange.tunnel))
        tunnel_run(&exchange);
}

/* Any park may see a reload, so the binding is looked up again after each. Inlined, this would add
 * to the stack of every request. */
__attribute__((noinline)) static int serve_tcp(struct connection *connection)
{
    ARENA(arena, 1024);
    struct client client;
    struct exchange exchange = {.arena = &arena, .client = &client};
    const struct listener_config *config = listener_settings(connection->listener);
    connection->phase = CONNECTION_OPEN;
    tcp_proxy_begin(&exchange, connection->stream, config->tcp.names.count > 0,
                    fiber_after(config->timeouts.handshake_ns));

    const struct listener_binding *binding = listener_binding(connection->listener);
    if (!binding->config->tcp.enabled)
        return close_connection(connection, STREAM_RESET);
    client = describe_client(connection, binding);
    enum stream_ending ending = tcp_proxy_run(&exchange, connection->stream, binding->site);

    binding = listener_binding(connection->listener);
    client = describe_client(connection, binding);
    tcp_proxy_log(&exchange, binding->site);
    return close_connection(connection, ending);
}

static int choose_protocol(struct connection *connection)
{
    connection->phase = CONNECTION_OPEN;
    if (!connection_setup_chooses_h2(connection))
        return 0;
    const struct listener_timeouts *timeouts = timeouts_of(connection);
    struct h2_server_options options = {serve_stream, connection, timeouts->head_ns,
                                        timeouts->keepalive_ns,
                                        &connection->listener->idle_until_ns};
    connection->h2 = h2_server_create(connection->stream, &options);
    if (connection->h2)
        return 0;
    listener_warn_of_memory(connection->listener);
    return -ENOMEM;
}

/* Runs at the start, and then whenever the strand resumes. */
static int run(struct strand *strand, int resumed)
{
    struct connection *connection = CONTAINER_OF(strand, struct connection, strand);
    if (UNLIKELY(resumed == -EINTR)) {
        /* The listener drains. */
        if (!connection->h2 && await_request(connection))
            return 0;
    } else if (UNLIKELY(resumed < 0)) {
        if (resumed == -ETIME)
            connection_setup_note_timeout(connection);
        return close_connection(connection, STREAM_FINISH);
    }
    if (UNLIKELY(connection->phase != CONNECTION_OPEN)) {
        enum setup_result setup = connection_setup_advance(connection);
        if (setup == SETUP_HIBERNATES)
            return 0;
        if (setup == SETUP_DONE && listener_settings(connection->listener)->tcp.enabled)
            return serve_tcp(connection);
        if (setup != SETUP_DONE || choose_protocol(connection) < 0)
            return close_connection(connection,
                                    setup == SETUP_REFUSED ? STREAM_LINGER : STREAM_DROP);
    }
    if (!connection->h2)
        return serve_requests(connection);
    return h2_server_run(connection->h2) ? 0 : close_connection(connection, STREAM_LINGER);
}

static void release(struct strand *strand)
{
    struct connection *connection = CONTAINER_OF(strand, struct connection, strand);
    connection_limit_release(connection->listener);
    free(connection->extras);
    free(connection);
}

void connection_start(struct listener *listener, int fd, const struct address *peer)
{
    static const struct strand_kind kind = {"connection", run, release};
    struct connection *connection = malloc(sizeof *connection);
    if (connection) {
        *connection = (struct connection){.stream = &connection->socket.stream,
                                          .listener = listener,
                                          .peer = address_ip_port(peer)};
        socket_adopt(&connection->socket, fd);
        if (connection->peer.ip.family != IP_NONE)
            io_allow_multishot(&connection->socket.recv);
    } else {
        listener_warn_of_memory(listener);
    }
    if (!connection || supervisor_start(listener->component.work, &connection->strand, &kind,
                                        runtime_pick_worker()) < 0) {
        close(fd);
        connection_limit_release(listener);
        free(connection);
    }
}
