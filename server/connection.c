#include "server/connection.h"

#include "http/h1.h"
#include "http/h2_server.h"
#include "net/hangup.h"
#include "sched/runtime.h"
#include "server/exchange.h"
#include "server/listener.h"
#include "server/tunnel.h"
#include "tls/stream.h"

#include <stdlib.h>
#include <unistd.h>

enum { ARENA_STORAGE = 4096 };

static const struct listener_timeouts *timeouts_of(const struct connection *connection)
{
    return &connection->listener->config->timeouts;
}

static bool doze(struct connection *connection, uint64_t timeout_ns)
{
    return stream_doze(connection->stream, fiber_after(timeout_ns));
}

static int hang_up(struct connection *connection, enum stream_ending ending)
{
    if (connection->h2)
        h2_server_destroy(connection->h2);
    stream_close(connection->stream,
                 scope_check() < 0 && ending != STREAM_RESET ? STREAM_DROP : ending);
    metric_add(connection->listener->connections_open, -1);
    return 0;
}

static void serve_watched(struct connection *connection, struct exchange *exchange)
{
    HANGUP_WATCH(watch, connection->stream,
                 connection->listener->config->half_close ? HANGUP_ON_RESET : HANGUP_ON_FIN);
    exchange->watch = &watch;
    exchange_serve(exchange);
    exchange->watch = NULL;
}

/* Returns whether the connection goes on, and otherwise how it ends. */
static bool serve_request(struct connection *connection, enum stream_ending *ending)
{
    ARENA(arena, ARENA_STORAGE);
    struct h1 h1;
    h1_init(&h1, H1_SERVER, connection->stream, &arena);
    struct exchange exchange = {.connection = connection, .client = &h1.channel, .arena = &arena};

    int result = http_read_head(&h1.channel, &exchange.request,
                                fiber_after(timeouts_of(connection)->head_ns));
    if (LIKELY(result == 0)) {
        serve_watched(connection, &exchange);
        if (UNLIKELY(exchange.tunnel))
            tunnel_run(&exchange);
    } else if (result != -ECANCELED && h1_has_begun(&h1)) {
        exchange_refuse(&exchange, result);
    } else {
        *ending = STREAM_FINISH;
        return false;
    }

    if (LIKELY(h1_conclude(&h1)))
        return true;
    *ending =
        exchange.failure == FAILURE_CLIENT_STALLED || exchange.failure == FAILURE_INJECTED_RESET
            ? STREAM_RESET
            : h1_ending(&h1);
    return false;
}

static int serve_requests(struct connection *connection)
{
    enum stream_ending ending;
    while (serve_request(connection, &ending)) {
        if (doze(connection, timeouts_of(connection)->keepalive_ns))
            return 0;
        /* The next request is here already. */
        if (fiber_safepoint() < 0)
            return hang_up(connection, STREAM_DROP);
    }
    return hang_up(connection, ending);
}

static int shake_hands(struct connection *connection)
{
    struct listener *listener = connection->listener;
    uint64_t began_ns = fiber_now();
    const char *cause;
    int result = tls_accept(&connection->stream, listener->tls,
                            fiber_after(timeouts_of(connection)->handshake_ns), &cause);
    if (result == 0)
        metric_observe(listener->handshakes, clock_between(began_ns, clock_now()));
    else if (result != -ERROR_CLOSED && result != -ECANCELED)
        metric_add(listener->handshake_failures, 1);
    return result;
}

static void serve_stream(struct http_channel *channel, void *connection)
{
    struct exchange exchange = {
        .connection = connection, .client = channel, .arena = channel->arena};
    int result = http_read_head(channel, &exchange.request, NEVER);
    if (LIKELY(result == 0))
        exchange_serve(&exchange);
    else
        exchange_refuse(&exchange, result);
}

static bool speaks_h2(struct connection *connection)
{
    const struct listener *listener = connection->listener;
    if (listener->config->protocol != LISTENER_AUTO)
        return listener->config->protocol == LISTENER_H2;
    if (listener->tls && tls_protocol(connection->stream).size > 0)
        return slice_equals(tls_protocol(connection->stream), SLICE("h2"));

    /* If the bytes stop coming, HTTP/1 reports it. */
    uint64_t until_ns = fiber_after(timeouts_of(connection)->head_ns);
    while (h2_preface_in(stream_input(connection->stream)) == H2_PREFACE_PARTIAL)
        if (stream_fill(connection->stream, until_ns) <= 0)
            return false;
    return h2_preface_in(stream_input(connection->stream)) == H2_PREFACE_PRESENT;
}

static int choose_protocol(struct connection *connection)
{
    if (!speaks_h2(connection))
        return 0;
    const struct listener_timeouts *timeouts = timeouts_of(connection);
    struct h2_server_options options = {serve_stream, connection, timeouts->head_ns,
                                        timeouts->keepalive_ns};
    connection->h2 = h2_server_create(connection->stream, &options);
    return connection->h2 ? 0 : -ENOMEM;
}

/* The steps before the first request, between which it dozes. Returns 1 once they are done, 0 if it
 * dozes, or a negative code. */
static int open_connection(struct connection *connection)
{
    struct listener *listener = connection->listener;
    const struct listener_timeouts *timeouts = timeouts_of(connection);
    if (connection->phase == CONNECTION_ACCEPTED) {
        metric_add(listener->connections, 1);
        metric_add(listener->connections_open, 1);
        connection->phase = CONNECTION_SILENT;
        if (doze(connection, listener->tls ? timeouts->handshake_ns : timeouts->head_ns))
            return 0;
    }
    if (connection->phase == CONNECTION_SILENT && listener->tls) {
        TRY(shake_hands(connection));
        connection->phase = CONNECTION_SECURED;
        /* An HTTP/2 client may wait for the server's SETTINGS. */
        if (!slice_equals(tls_protocol(connection->stream), SLICE("h2")) &&
            doze(connection, timeouts->head_ns))
            return 0;
    }
    TRY(choose_protocol(connection));
    connection->phase = CONNECTION_OPEN;
    return 1;
}

/* Runs at the start, and then whenever a doze ends. */
static int run(struct strand *strand, int roused)
{
    struct connection *connection = CONTAINER_OF(strand, struct connection, strand);
    if (UNLIKELY(roused < 0))
        return hang_up(connection, STREAM_FINISH);
    if (UNLIKELY(connection->phase != CONNECTION_OPEN)) {
        int result = open_connection(connection);
        if (result <= 0)
            return result ? hang_up(connection, result == -ERROR_TLS ? STREAM_LINGER : STREAM_DROP)
                          : 0;
    }
    if (!connection->h2)
        return serve_requests(connection);
    return h2_server_run(connection->h2) ? 0 : hang_up(connection, STREAM_LINGER);
}

static void release(struct strand *strand)
{
    free(CONTAINER_OF(strand, struct connection, strand));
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
    }
    if (!connection || supervisor_start(listener->supervisor, &connection->strand, &kind,
                                        runtime_pick_worker()) < 0) {
        close(fd);
        free(connection);
    }
}
