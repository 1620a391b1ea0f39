#include "server/connection.h"

#include "http/h1.h"
#include "net/hangup.h"
#include "sched/runtime.h"
#include "server/exchange.h"
#include "server/listener.h"
#include "tls/stream.h"

#include <stdlib.h>
#include <unistd.h>

enum { ARENA_STORAGE = 4096 };

static const struct listener_timeouts *timeouts_of(const struct connection *connection)
{
    return &connection->listener->config->timeouts;
}

static int hang_up(struct connection *connection, enum stream_ending ending)
{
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
        if (stream_doze(connection->stream, fiber_after(timeouts_of(connection)->keepalive_ns)))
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

static void adopt(struct connection *connection)
{
    connection->phase = CONNECTION_SILENT;
    metric_add(connection->listener->connections, 1);
    metric_add(connection->listener->connections_open, 1);
}

/* Runs at the start, and then whenever bytes arrive after a doze. */
static int run(struct strand *strand, int roused)
{
    struct connection *connection = CONTAINER_OF(strand, struct connection, strand);
    const struct listener_timeouts *timeouts = timeouts_of(connection);
    if (UNLIKELY(connection->phase == CONNECTION_ACCEPTED)) {
        adopt(connection);
        if (stream_doze(connection->stream,
                        fiber_after(connection->listener->tls ? timeouts->handshake_ns
                                                              : timeouts->head_ns)))
            return 0;
    }
    if (UNLIKELY(roused < 0))
        return hang_up(connection, STREAM_FINISH);

    if (UNLIKELY(connection->phase == CONNECTION_SILENT)) {
        connection->phase = CONNECTION_OPEN;
        if (connection->listener->tls) {
            int result = shake_hands(connection);
            if (result < 0)
                return hang_up(connection, result == -ERROR_TLS ? STREAM_LINGER : STREAM_DROP);
            if (stream_doze(connection->stream, fiber_after(timeouts->head_ns)))
                return 0;
        }
    }
    return serve_requests(connection);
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
        *connection = (struct connection){
            .stream = &connection->socket.stream, .listener = listener, .peer = *peer};
        socket_adopt(&connection->socket, fd);
    }
    if (!connection || supervisor_start(listener->supervisor, &connection->strand, &kind,
                                        runtime_pick_worker()) < 0) {
        close(fd);
        free(connection);
    }
}
