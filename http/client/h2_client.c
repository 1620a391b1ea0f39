#include "http/client/h2_client.h"

#include "tls/stream.h"

#include <linux/tcp.h>

/* A connection that answers nothing for this long may have been dropped silently. */
#define SILENCE_LIMIT_NS (30 * SECOND)
#define CLOSE_LIMIT_NS SECOND

struct h2_client {
    struct shared_connection shared;
    struct http_connection connection;
    struct h2_session session;
    uint64_t silent_since_ns; /* the first request since the server last spoke, or NEVER */
};

static struct h2_client *client_of(const struct shared_connection *shared)
{
    return CONTAINER_OF(shared, struct h2_client, shared);
}

static void settings_received(struct h2_session *session)
{
    shared_connection_begin(&CONTAINER_OF(session, struct h2_client, session)->shared);
}

static const struct h2_role role = {.settings_received = settings_received};

static int read_frames(struct h2_client *client)
{
    SCOPE(reader, SCOPE_SUPERVISE, NEVER);
    client->session.scope = &reader;
    int result;
    while ((result = h2_session_read(&client->session, client->shared.ready
                                                           ? NEVER
                                                           : client->shared.connect_until_ns)) == 0)
        client->silent_since_ns = NEVER;
    scope_cancel(&reader, CANCEL_PEER_LEFT);
    IGNORE(scope_join(&reader));
    client->session.scope = NULL;
    if (client->session.out_of_memory)
        return -ENOMEM;
    if (client->shared.ready || result == -ETIME || result == -ENOMEM)
        return result == -ECANCELED ? -ERROR_CLOSED : result;
    if (result == -ERROR_TLS) {
        client->shared.report.cause = tls_failure_cause(client->connection.stream);
        return result;
    }
    client->shared.report.cause = error_text(-ERROR_NO_H2);
    return -ERROR_NO_H2;
}

/* A server that has answered early may still be reading an upload. So the close has a time limit
 * only after a cancel. */
static void close_connection(struct stream *stream)
{
    if (scope_check() == 0) {
        stream_close(stream, STREAM_FINISH);
        return;
    }
    SHIELD(closing);
    SCOPE(bounded, SCOPE_SUPERVISE, fiber_after(CLOSE_LIMIT_NS));
    stream_close(stream, STREAM_FINISH);
}

/* 0 for a Unix socket. */
static uint64_t round_trip_ns(const struct socket *socket)
{
    struct tcp_info info = {0};
    getsockopt(socket->fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    return info.tcpi_min_rtt == UINT32_MAX ? 0 : info.tcpi_min_rtt * MICROSECOND;
}

/* Unless the caller sets max_streams, a connection may have a thousand streams, and each buffers a
 * whole window while its reader stalls. So the first window is only as large as the round-trip time
 * requires. */
static uint32_t first_window_for(const struct h2_client *client)
{
    if (client->shared.endpoint->max_streams)
        return HTTP_STREAM_WINDOW;
    uint64_t window = H2_NARROW_WINDOW * round_trip_ns(&client->connection.socket) / MILLISECOND;
    return (uint32_t)MIN(MAX(window, H2_NARROW_WINDOW), HTTP_STREAM_WINDOW);
}

static int run(struct strand *strand, int resumed)
{
    (void)resumed;
    struct h2_client *client = CONTAINER_OF(strand, struct h2_client, shared.strand);
    client->silent_since_ns = NEVER;
    struct http_connect_options options = {.until_ns = client->shared.connect_until_ns,
                                           .version = HTTP_2};
    int result = http_connect(&client->connection, client->shared.endpoint, &options,
                              &client->shared.report);
    if (result < 0) {
        shared_connection_end(&client->shared, result);
        return 0;
    }

    result = h2_session_init(&client->session, &role, client->connection.stream,
                             first_window_for(client));
    if (result < 0) {
        shared_connection_end(&client->shared, result);
    } else {
        result = read_frames(client);
        h2_session_fail(&client->session, result);
        shared_connection_end(&client->shared, result);
        h2_session_destroy(&client->session);
    }
    close_connection(client->connection.stream);
    return 0;
}

static unsigned stream_limit(const struct shared_connection *shared)
{
    return nghttp2_session_get_remote_settings(client_of(shared)->session.nghttp2,
                                               NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
}

static bool takes_requests(const struct shared_connection *shared)
{
    const struct h2_client *client = client_of(shared);
    return nghttp2_session_check_request_allowed(client->session.nghttp2) &&
           clock_between(client->silent_since_ns, fiber_now()) < SILENCE_LIMIT_NS;
}

static const char *cause_of_timeout(const struct shared_connection *shared)
{
    const struct h2_client *client = client_of(shared);
    if (client->session.role)
        return "The server did not send its HTTP/2 settings in time";
    return client->connection.stream ? TLS_HANDSHAKE_TIMED_OUT : NULL;
}

static void stop_reading(struct shared_connection *shared)
{
    struct scope *reader = client_of(shared)->session.scope;
    if (reader)
        scope_cancel(reader, CANCEL_REQUESTED);
}

static const struct shared_protocol protocol = {
    .strand = {"HTTP/2 connection", run, shared_connection_free},
    .size = sizeof(struct h2_client),
    .stream_limit = stream_limit,
    .takes_requests = takes_requests,
    .cause_of_timeout = cause_of_timeout,
    .stop_reading = stop_reading,
};

int h2_call_open(struct h2_call *call, struct shared_connections *connections,
                 const struct http_endpoint *endpoint, struct arena *arena, uint64_t until_ns,
                 struct http_connect_report *report)
{
    TRY(shared_call_open(&call->shared, connections, &protocol, endpoint, until_ns, report));
    struct h2_client *client = client_of(call->shared.connection);
    client->silent_since_ns = MIN(client->silent_since_ns, fiber_now());
    h2_stream_init(&call->stream, &client->session, arena);
    return 0;
}

void h2_call_close(struct h2_call *call)
{
    h2_stream_destroy(&call->stream, NGHTTP2_CANCEL);
    shared_call_close(&call->shared);
}
