#include "server/listener/connection_setup.h"

#include "base/log.h"
#include "http/h2/server.h"
#include "net/proxy_protocol.h"
#include "server/listener/listener.h"
#include "tls/stream.h"

#include <stdlib.h>

#define NOT_TLS_BODY \
    "400 Bad Request\nThis port speaks TLS, and was sent plain HTTP. Use https://.\n"

static const struct slice not_tls_response =
    SLICE_INIT("HTTP/1.1 400 Bad Request\r\n"
               "Content-Type: text/plain; charset=utf-8\r\n"
               "Content-Length: 77\r\n"
               "Connection: close\r\n\r\n" NOT_TLS_BODY);
_Static_assert(sizeof NOT_TLS_BODY - 1 == 77, "Content-Length must fit the body");

static uint64_t timeout_of_phase(const struct connection *connection)
{
    const struct listener_timeouts *timeouts = &listener_settings(connection->listener)->timeouts;
    if (connection->phase == CONNECTION_PROXY_HEADER)
        return timeouts->proxy_protocol_ns;
    return connection->phase == CONNECTION_HANDSHAKE ? timeouts->handshake_ns : timeouts->head_ns;
}

static uint64_t deadline_of_phase(const struct connection *connection)
{
    return fiber_after(timeout_of_phase(connection));
}

static void warn_of_header(const struct connection *connection, const char *reason)
{
    char storage[IP_TEXT_SIZE];
    struct slice peer = ip_text(&connection->peer.ip, storage);
    if (log_limit_allows(&connection->listener->header_log_limit))
        log_warning("listener %s expects the PROXY protocol, and closes a connection from "
                    "%.*s: %s",
                    listener_settings(connection->listener)->name, SLICE_FORMAT(peer), reason);
}

void connection_setup_note_timeout(const struct connection *connection)
{
    if (connection->phase == CONNECTION_PROXY_HEADER)
        warn_of_header(connection, "no header came in time");
}

/* The trust in the sender does not pass to a client that it relays, known or not. */
static enum setup_result adopt_header(struct connection *connection,
                                      const struct proxy_header *header)
{
    connection->has_unknown_peer = header->kind == PROXY_UNKNOWN;
    if (header->kind != PROXY_RELAYED)
        return SETUP_DONE;
    if (client_extras_ensure(&connection->extras) < 0)
        return SETUP_FAILED;
    connection->extras->destination = header->destination;
    connection->peer = header->source;
    return SETUP_DONE;
}

/* A peer that leaves without a byte is a health check, and not worth a warning. */
static enum setup_result read_proxy_header(struct connection *connection)
{
    struct proxy_header header;
    int result = proxy_header_read(connection->stream, deadline_of_phase(connection), &header);
    if (result == -ETIME)
        connection_setup_note_timeout(connection);
    else if (result == -ERROR_MALFORMED || result == -ERROR_TRUNCATED)
        warn_of_header(connection, "the header is missing or invalid");
    if (result < 0)
        return SETUP_FAILED;
    const struct site *site = listener_binding(connection->listener)->site;
    if (site->trusted_proxies.count == 0 || site_trusts(site, &connection->peer.ip))
        return adopt_header(connection, &header);
    warn_of_header(connection, "it is not among trusted_proxies");
    return SETUP_FAILED;
}

/* A method starts with a capital letter, and no TLS record does. */
static int expect_tls(struct stream *stream, uint64_t until_ns)
{
    struct slice input;
    while ((input = stream_input(stream)).size == 0) {
        ssize_t size = stream_fill(stream, until_ns);
        if (size <= 0)
            return size ? (int)size : -ERROR_CLOSED;
    }
    if (input.data[0] < 'A' || input.data[0] > 'Z')
        return 0;
    TRY(stream_append(stream, not_tls_response));
    return -ERROR_TLS;
}

/* A reload may have taken TLS from the listener since the client connected. */
static enum setup_result accept_tls(struct connection *connection)
{
    uint64_t began_ns = fiber_now(), until_ns = deadline_of_phase(connection);
    const char *cause;
    bool is_tcp = listener_settings(connection->listener)->tcp.enabled;
    int result = is_tcp ? 0 : expect_tls(connection->stream, until_ns);
    if (result == 0)
        result = fiber_yield_low_priority();
    const struct listener_binding *binding = listener_binding(connection->listener);
    if (!binding->tls)
        return SETUP_FAILED;
    const struct listener_metrics *metrics = binding->metrics;
    if (result == 0)
        result = tls_accept(&connection->stream, binding->tls, until_ns, &cause);
    if (result == 0) {
        metric_observe(metrics->handshake_duration, clock_between(began_ns, clock_now()));
        metric_add(tls_was_resumed(connection->stream) ? metrics->resumed_handshakes
                                                       : metrics->full_handshakes,
                   1);
        return SETUP_DONE;
    }
    if (result == -ENOMEM)
        listener_warn_of_memory(connection->listener);
    else if (result != -ERROR_CLOSED && result != -ECANCELED)
        metric_add(metrics->handshake_failures, 1);
    return result == -ERROR_TLS ? SETUP_REFUSED : SETUP_FAILED;
}

static enum setup_result take_step(struct connection *connection)
{
    if (connection->phase == CONNECTION_PROXY_HEADER)
        return read_proxy_header(connection);
    if (connection->phase == CONNECTION_HANDSHAKE)
        return accept_tls(connection);
    const struct listener_metrics *metrics = listener_binding(connection->listener)->metrics;
    if (metrics) {
        connection->open_gauge = metrics->connections_open;
        metric_add(metrics->connections, 1);
        metric_add(connection->open_gauge, 1);
    }
    return SETUP_DONE;
}

static enum connection_phase next_phase(const struct connection *connection)
{
    if (connection->phase < CONNECTION_PROXY_HEADER &&
        listener_settings(connection->listener)->proxy_protocol)
        return CONNECTION_PROXY_HEADER;
    if (connection->phase < CONNECTION_HANDSHAKE && listener_binding(connection->listener)->tls)
        return CONNECTION_HANDSHAKE;
    return CONNECTION_FIRST_BYTES;
}

static struct slice agreed_protocol(const struct connection *connection)
{
    return stream_is_layered(connection->stream) ? tls_protocol(connection->stream) : SLICE("");
}

/* An HTTP/2 client may wait for the server's SETTINGS, and a TCP client for a greeting. */
static bool client_speaks_next(const struct connection *connection)
{
    return connection->phase < CONNECTION_FIRST_BYTES ||
           (!listener_settings(connection->listener)->tcp.enabled &&
            !slice_equals(agreed_protocol(connection), SLICE("h2")));
}

enum setup_result connection_setup_advance(struct connection *connection)
{
    while (connection->phase < CONNECTION_FIRST_BYTES) {
        enum setup_result outcome = take_step(connection);
        if (outcome != SETUP_DONE)
            return outcome;
        connection->phase = next_phase(connection);
        if (client_speaks_next(connection) &&
            stream_hibernate(connection->stream, listener_idle_limit(connection->listener,
                                                                     timeout_of_phase(connection))))
            return SETUP_HIBERNATES;
    }
    return SETUP_DONE;
}

bool connection_setup_chooses_h2(struct connection *connection)
{
    enum listener_protocol protocol = listener_settings(connection->listener)->protocol;
    if (protocol != LISTENER_AUTO)
        return protocol == LISTENER_H2;
    if (agreed_protocol(connection).size > 0)
        return slice_equals(agreed_protocol(connection), SLICE("h2"));

    /* If the bytes stop coming, HTTP/1 reports it. */
    uint64_t until_ns = deadline_of_phase(connection);
    while (h2_preface_in(stream_input(connection->stream)) == H2_PREFACE_PARTIAL)
        if (stream_fill(connection->stream, until_ns) <= 0)
            return false;
    return h2_preface_in(stream_input(connection->stream)) == H2_PREFACE_PRESENT;
}
