#include "http/client/h3_client.h"

#include "http/h3/h3.h"
#include "quic/client.h"

#include <limits.h>
#include <stdlib.h>

struct h3_client {
    struct shared_connection shared;
    struct quic_connection *connection;
    struct h3_session session;
    unsigned stream_limit;
    bool is_unused; /* it has no call, and will get none */
};

static struct h3_client *client_of(const struct shared_connection *shared)
{
    return CONTAINER_OF(shared, struct h3_client, shared);
}

static void limits_changed(struct h3_session *session)
{
    condition_broadcast(&CONTAINER_OF(session, struct h3_client, session)->shared.changed);
}

static void free_stream(struct h3_stream *stream)
{
    free(stream);
}

static const struct h3_role role = {.limits_changed = limits_changed, .free = free_stream};

static int connect_to(void *context, const struct address *address, const struct address *source,
                      uint64_t until_ns)
{
    struct h3_client *client = context;
    const struct http_endpoint *endpoint = client->shared.endpoint;
    struct quic_target target = {address, source, endpoint->tls, {endpoint->server_name, "h3"}};
    return quic_connect(&client->connection, &target, until_ns, &client->shared.report.cause);
}

/* QUIC connects and shakes hands at once. It counts as connecting. */
static int connect_client(struct h3_client *client)
{
    struct shared_connection *shared = &client->shared;
    uint64_t began_ns = fiber_now();
    int result = http_try_addresses(shared->endpoint, connect_to, client, shared->connect_until_ns);
    if (result == -ECONNREFUSED)
        shared->report.cause = "Nothing listens on that UDP port, as HTTP/3 needs";
    if (result < 0)
        return result == -ERROR_TLS_PROTOCOL ? -ERROR_TLS : result;
    shared->report = (struct http_connect_report){.connect_ns = clock_now() - began_ns};
    return 0;
}

static int read_datagrams(struct h3_client *client)
{
    /* QUIC has no limit on concurrent streams. A server allows this many at first, and then one
     * more for each that ends. */
    uint64_t allowed = ngtcp2_conn_get_streams_bidi_left(client->session.transport);
    client->stream_limit = (unsigned)MIN(allowed, UINT_MAX);
    shared_connection_begin(&client->shared);
    int result = 0;
    while (result == 0 && !client->is_unused)
        result = quic_read(client->connection, NEVER) ?: client->session.error;
    return result == 0 || result == -ECANCELED ? -ERROR_CLOSED : result;
}

static int run(struct strand *strand, int resumed)
{
    (void)resumed;
    struct h3_client *client = CONTAINER_OF(strand, struct h3_client, shared.strand);
    int result = connect_client(client);
    if (result < 0) {
        shared_connection_end(&client->shared, result);
        return 0;
    }

    result = h3_session_init(&client->session, &role, client->connection);
    if (result < 0) {
        shared_connection_end(&client->shared, result);
    } else {
        result = read_datagrams(client);
        h3_session_fail(&client->session, result, quic_failure_cause(client->connection));
        shared_connection_end(&client->shared, result);
        h3_session_destroy(&client->session);
    }
    quic_close(client->connection);
    return 0;
}

static unsigned stream_limit(const struct shared_connection *shared)
{
    return client_of(shared)->stream_limit;
}

static bool takes_requests(const struct shared_connection *shared)
{
    const struct h3_session *session = &client_of(shared)->session;
    return !session->going_away && !session->error;
}

static const char *cause_of_timeout(const struct shared_connection *shared)
{
    (void)shared;
    return "The QUIC handshake did not end in time; UDP may be blocked, or HTTP/3 not served";
}

static void stop_reading(struct shared_connection *shared)
{
    client_of(shared)->is_unused = true;
    if (shared->ready && !shared->error)
        quic_interrupt(client_of(shared)->connection);
}

static const struct shared_protocol protocol = {
    .strand = {"HTTP/3 connection", run, shared_connection_free},
    .size = sizeof(struct h3_client),
    .stream_limit = stream_limit,
    .takes_requests = takes_requests,
    .cause_of_timeout = cause_of_timeout,
    .stop_reading = stop_reading,
};

/* A server may allow a new stream only once the last response has been acknowledged. */
static int await_stream(struct h3_client *client, uint64_t until_ns)
{
    while (takes_requests(&client->shared)) {
        if (ngtcp2_conn_get_streams_bidi_left(client->session.transport) > 0)
            return 0;
        TRY(condition_wait(&client->shared.changed, "stream limit", until_ns));
    }
    return -ERROR_GOING_AWAY;
}

static int open_stream(struct h3_call *call, struct arena *arena, uint64_t until_ns)
{
    struct h3_client *client = client_of(call->shared.connection);
    TRY(await_stream(client, until_ns));
    int64_t id;
    struct h3_stream *stream = malloc(sizeof *stream);
    if (!stream || ngtcp2_conn_open_bidi_stream(client->session.transport, &id, NULL) < 0) {
        free(stream);
        return -ENOMEM;
    }
    h3_stream_init(stream, &client->session, id, arena);
    call->channel = &stream->channel;
    return 0;
}

int h3_call_open(struct h3_call *call, struct shared_connections *connections,
                 const struct http_endpoint *endpoint, struct arena *arena, uint64_t until_ns,
                 struct http_connect_report *report)
{
    *call = (struct h3_call){0};
    TRY(shared_call_open(&call->shared, connections, &protocol, endpoint, until_ns, report));
    int result = open_stream(call, arena, until_ns);
    if (result < 0)
        shared_call_close(&call->shared);
    if (result == -ETIME || result == -ETIMEDOUT)
        report->cause = "The server allowed no new stream in time";
    return result;
}

void h3_call_close(struct h3_call *call)
{
    struct h3_stream *stream = h3_stream_of(call->channel);
    call->response_has_begun = stream->in.heads > 0;
    h3_stream_release(stream, NGHTTP3_H3_REQUEST_CANCELLED);
    call->channel = NULL;
    shared_call_close(&call->shared);
}

bool h3_call_is_first(const struct h3_call *call)
{
    return h3_stream_of(call->channel)->id == 0;
}

bool h3_call_response_has_begun(const struct h3_call *call)
{
    return call->channel ? h3_stream_of(call->channel)->in.heads > 0 : call->response_has_begun;
}
