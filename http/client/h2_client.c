#include "http/client/h2_client.h"

#include "base/thread.h"
#include "sched/supervisor.h"
#include "tls/stream.h"

#include <linux/tcp.h>
#include <stdlib.h>

/* Until the server has said how many streams it takes, and the most that share one connection. */
enum { ASSUMED_STREAMS = 100, STREAM_LIMIT = 1000 };

/* A connection that answers nothing for this long may have been dropped silently. */
#define SILENCE_LIMIT_NS (30 * SECOND)
#define CLOSE_LIMIT_NS SECOND

struct h2_client {
    struct strand strand;
    struct link link; /* while new calls may use it */
    const struct http_endpoint *endpoint;
    struct http_connection connection;
    struct h2_session session;
    struct http_connect_report report;
    struct condition changed;
    unsigned calls; /* those that wait for it too */
    bool ready;     /* the server's SETTINGS have come */
    int error;
    uint64_t connect_until_ns;
    uint64_t idle_since_ns;
    uint64_t silent_since_ns; /* the first request since the server last spoke, or NEVER */
};

static void settings_received(struct h2_session *session)
{
    struct h2_client *client = CONTAINER_OF(session, struct h2_client, session);
    client->ready = true;
    condition_broadcast(&client->changed);
}

static const struct h2_role role = {.settings_received = settings_received};

static int read_frames(struct h2_client *client)
{
    SCOPE(reader, SCOPE_SUPERVISE, NEVER);
    client->session.scope = &reader;
    int result;
    while ((result = h2_session_read(&client->session,
                                     client->ready ? NEVER : client->connect_until_ns)) == 0)
        client->silent_since_ns = NEVER;
    scope_cancel(&reader, CANCEL_PEER_LEFT);
    IGNORE(scope_join(&reader));
    client->session.scope = NULL;
    if (client->session.out_of_memory)
        return -ENOMEM;
    if (client->ready || result == -ETIME || result == -ENOMEM)
        return result == -ECANCELED ? -ERROR_CLOSED : result;
    if (result == -ERROR_TLS) {
        client->report.cause = tls_failure_cause(client->connection.stream);
        return result;
    }
    client->report.cause = error_text(-ERROR_NO_H2);
    return -ERROR_NO_H2;
}

/* The calls hold pointers into it until they close. */
static void fail_and_await_calls(struct h2_client *client, int error)
{
    SHIELD(waiting);
    link_remove(&client->link);
    client->error = error;
    condition_broadcast(&client->changed);
    while (client->calls > 0)
        IGNORE(condition_wait(&client->changed, "last call", NEVER));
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
    if (client->endpoint->max_streams)
        return H2_STREAM_WINDOW;
    uint64_t window = H2_NARROW_WINDOW * round_trip_ns(&client->connection.socket) / MILLISECOND;
    return (uint32_t)MIN(MAX(window, H2_NARROW_WINDOW), H2_STREAM_WINDOW);
}

static int run(struct strand *strand, int resumed)
{
    (void)resumed;
    struct h2_client *client = CONTAINER_OF(strand, struct h2_client, strand);
    struct http_connect_options options = {.until_ns = client->connect_until_ns, .version = HTTP_2};
    int result = http_connect(&client->connection, client->endpoint, &options, &client->report);
    if (result < 0) {
        fail_and_await_calls(client, result);
        return 0;
    }

    result = h2_session_init(&client->session, &role, client->connection.stream,
                             first_window_for(client));
    if (result < 0) {
        fail_and_await_calls(client, result);
    } else {
        result = read_frames(client);
        h2_session_fail(&client->session, result);
        fail_and_await_calls(client, result);
        h2_session_destroy(&client->session);
    }
    close_connection(client->connection.stream);
    return 0;
}

static void release(struct strand *strand)
{
    free(CONTAINER_OF(strand, struct h2_client, strand));
}

static int start(struct h2_clients *clients, const struct http_endpoint *endpoint,
                 uint64_t until_ns, struct h2_client **started)
{
    static const struct strand_kind kind = {"HTTP/2 connection", run, release};
    struct h2_client *client = malloc(sizeof *client);
    if (!client)
        return -ENOMEM;
    *client = (struct h2_client){
        .endpoint = endpoint, .connect_until_ns = until_ns, .silent_since_ns = NEVER};
    strand_pin(&client->strand);
    int result = supervisor_start(endpoint->supervisor, &client->strand, &kind, thread_index());
    if (result < 0) {
        free(client);
        return result == -ESHUTDOWN ? -ECANCELED : result;
    }
    list_push(&clients->usable, &client->link);
    *started = client;
    return 0;
}

static void close_if_unused(struct h2_client *client)
{
    if (client->calls > 0 || link_is_listed(&client->link))
        return;
    condition_broadcast(&client->changed);
    if (client->session.scope)
        scope_cancel(client->session.scope, CANCEL_REQUESTED);
}

static void retire(struct h2_client *client)
{
    link_remove(&client->link);
    close_if_unused(client);
}

static unsigned capacity_of(const struct h2_client *client)
{
    unsigned wanted = client->endpoint->max_streams;
    if (!client->ready)
        return wanted ? wanted : ASSUMED_STREAMS;
    uint32_t allowed = nghttp2_session_get_remote_settings(client->session.nghttp2,
                                                           NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
    return MIN(allowed, wanted ? wanted : STREAM_LIMIT);
}

static bool takes_requests(const struct h2_client *client)
{
    return nghttp2_session_check_request_allowed(client->session.nghttp2) &&
           clock_between(client->silent_since_ns, fiber_now()) < SILENCE_LIMIT_NS;
}

static struct h2_client *find_room(struct h2_clients *clients)
{
    LIST_FOR_EACH(link, &clients->usable) {
        struct h2_client *client = CONTAINER_OF(link, struct h2_client, link);
        if (client->ready && !takes_requests(client))
            retire(client);
        else if (client->calls < capacity_of(client))
            return client;
    }
    return NULL;
}

static void release_stream(struct h2_client *client)
{
    client->calls--;
    client->idle_since_ns = fiber_now();
    close_if_unused(client);
}

/* Returns 1 if the server turns out to take fewer streams than were waiting. */
static int await_ready(struct h2_client *client, uint64_t until_ns)
{
    while (!client->ready && !client->error)
        TRY(condition_wait(&client->changed, "connect", until_ns));
    if (!client->ready || error_is_shortage(client->error))
        return client->error;
    if (client->error || !takes_requests(client) || capacity_of(client) == 0) {
        link_remove(&client->link);
        return -ERROR_REFUSED;
    }
    return client->calls > capacity_of(client);
}

/* A call's time may run out before the connection's own, which then has no cause to give yet. */
static const char *cause_of_timeout(const struct h2_client *client)
{
    if (client->session.role)
        return "The server did not send its HTTP/2 settings in time";
    return client->connection.stream ? TLS_HANDSHAKE_TIMED_OUT : NULL;
}

static int reserve_stream(struct h2_call *call, struct h2_clients *clients,
                          const struct http_endpoint *endpoint, uint64_t until_ns,
                          struct http_connect_report *report)
{
    int result;
    do {
        struct h2_client *client = find_room(clients);
        bool is_creator = !client;
        if (is_creator)
            TRY(start(clients, endpoint, until_ns, &client));
        call->client = client;
        call->reused = client->ready;
        client->calls++;
        result = client->ready ? 0 : await_ready(client, until_ns);
        if (is_creator || result < 0)
            *report = client->report;
        if (result == -ETIME || result == -ETIMEDOUT)
            report->cause = cause_of_timeout(client);
        if (result != 0)
            release_stream(client);
    } while (result > 0);
    return result;
}

int h2_call_open(struct h2_call *call, struct h2_clients *clients,
                 const struct http_endpoint *endpoint, struct arena *arena, uint64_t until_ns,
                 struct http_connect_report *report)
{
    strand_pin(strand_current());
    int result = reserve_stream(call, clients, endpoint, until_ns, report);
    if (result < 0) {
        strand_unpin(strand_current());
        return result;
    }
    struct h2_client *client = call->client;
    client->silent_since_ns = MIN(client->silent_since_ns, fiber_now());
    h2_stream_init(&call->stream, &client->session, arena);
    return 0;
}

void h2_call_close(struct h2_call *call)
{
    h2_stream_destroy(&call->stream, NGHTTP2_CANCEL);
    release_stream(call->client);
    strand_unpin(strand_current());
}

void h2_call_retire_connection(struct h2_call *call)
{
    retire(call->client);
}

void h2_clients_expire(struct h2_clients *clients, uint64_t idle_ns)
{
    LIST_FOR_EACH(link, &clients->usable) {
        struct h2_client *client = CONTAINER_OF(link, struct h2_client, link);
        if (client->ready && client->calls == 0 &&
            clock_between(client->idle_since_ns, fiber_now()) > idle_ns)
            retire(client);
    }
}
