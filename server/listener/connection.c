#include "server/listener/connection.h"

#include "http/h1/h1.h"
#include "http/h2/server.h"
#include "net/hangup.h"
#include "sched/runtime.h"
#include "server/listener/connection_limit.h"
#include "server/listener/connection_setup.h"
#include "server/listener/listener.h"
#include "server/proxy/bound_connection.h"
#include "server/request/exchange.h"
#include "server/request/request_scope.h"
#include "server/request/tunnel.h"

#include <stdlib.h>
#include <unistd.h>

enum { ARENA_STORAGE = 4096 };

static const struct listener_timeouts *timeouts_of(const struct connection *connection)
{
    return &listener_settings(connection->listener)->timeouts;
}

/* A cancel drops what is unsent, and a reset keeps that from looking like the end of a body. */
static int hang_up(struct connection *connection, enum stream_ending ending)
{
    if (connection->h2)
        h2_server_destroy(connection->h2);
    if (connection->extras)
        bound_connections_close(&connection->extras->bound);
    if (scope_check() < 0 && ending != STREAM_RESET)
        ending = stream_has_backlog(connection->stream) ? STREAM_RESET : STREAM_DROP;
    stream_close(connection->stream, ending);
    if (connection->open_gauge)
        metric_add(connection->open_gauge, -1);
    return 0;
}

/* From its head to its end, a request holds the generation that was current at its head. */
static void take_binding(struct exchange *exchange)
{
    struct connection *connection = exchange->connection;
    exchange->binding = listener_binding(connection->listener);
    if (exchange->binding->generation)
        generation_count_request(exchange->binding->generation, 1);
    connection->trusted =
        !connection->nameless && listener_trusts(connection->listener, &connection->peer.ip);
}

static void drop_binding(struct exchange *exchange)
{
    if (exchange->binding && exchange->binding->generation)
        generation_count_request(exchange->binding->generation, -1);
}

static void serve_watched(struct connection *connection, struct exchange *exchange)
{
    HANGUP_WATCH(watch, connection->stream,
                 exchange->binding->config->half_close ? HANGUP_ON_RESET : HANGUP_ON_FIN);
    exchange->watch = &watch;
    exchange_serve(exchange);
    exchange->watch = NULL;
}

static void carry_tunnel(struct exchange *exchange)
{
    drop_binding(exchange);
    exchange->binding = NULL;
    exchange->route = NULL;
    exchange->upstream = NULL;
    REQUEST_SCOPE(tunnel, exchange, NEVER);
    tunnel_run(exchange);
}

/* Returns whether the connection goes on, and otherwise how it ends. */
static bool serve_request(struct connection *connection, enum stream_ending *ending)
{
    ARENA(arena, ARENA_STORAGE);
    struct h1 h1;
    h1_init(&h1, H1_SERVER, connection->stream, &arena);
    AT_EXIT(drop_binding)
    struct exchange exchange = {.connection = connection, .client = &h1.channel, .arena = &arena};

    int result = http_read_head(&h1.channel, &exchange.request,
                                fiber_after(timeouts_of(connection)->head_ns));
    take_binding(&exchange);
    if (LIKELY(result == 0)) {
        serve_watched(connection, &exchange);
        if (UNLIKELY(exchange.tunnel))
            carry_tunnel(&exchange);
    } else if (result != -ECANCELED && h1_has_begun(&h1)) {
        exchange_refuse(&exchange, result);
    } else {
        *ending = STREAM_FINISH;
        return false;
    }

    if (LIKELY(h1_finish(&h1)))
        return true;
    *ending =
        exchange.failure == FAILURE_CLIENT_STALLED || exchange.failure == FAILURE_INJECTED_RESET
            ? STREAM_RESET
            : h1_ending(&h1);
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
            return hang_up(connection, STREAM_DROP);
    }
    return hang_up(connection, ending);
}

static void serve_stream(struct http_channel *channel, void *connection)
{
    AT_EXIT(drop_binding)
    struct exchange exchange = {
        .connection = connection, .client = channel, .arena = channel->arena};
    int result = http_read_head(channel, &exchange.request, NEVER);
    take_binding(&exchange);
    if (LIKELY(result == 0))
        exchange_serve(&exchange);
    else
        exchange_refuse(&exchange, result);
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

/* Runs at the start, and then whenever a doze ends. */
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
        return hang_up(connection, STREAM_FINISH);
    }
    if (UNLIKELY(connection->phase != CONNECTION_OPEN)) {
        enum setup_result opening = connection_setup_advance(connection);
        if (opening == SETUP_HIBERNATES)
            return 0;
        if (opening != SETUP_DONE || choose_protocol(connection) < 0)
            return hang_up(connection, opening == SETUP_REFUSED ? STREAM_LINGER : STREAM_DROP);
    }
    if (!connection->h2)
        return serve_requests(connection);
    return h2_server_run(connection->h2) ? 0 : hang_up(connection, STREAM_LINGER);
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

int connection_make_extras(struct connection *connection)
{
    if (!connection->extras)
        connection->extras = calloc(1, sizeof *connection->extras);
    return connection->extras ? 0 : -ENOMEM;
}

struct ip_port connection_destination(const struct connection *connection)
{
    if (connection->extras && connection->extras->destination.ip.family != IP_NONE)
        return connection->extras->destination;
    struct address local;
    if (getsockname(connection->socket.fd, &local.any, &(socklen_t){sizeof local}) < 0)
        return (struct ip_port){0};
    return address_ip_port(&local);
}
