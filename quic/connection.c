/* A connection's life, and its input. */
#include "quic/internal.h"

/* Some NATs forget a UDP flow after 30 seconds. */
#define LONGEST_PING_PERIOD_NS (15 * SECOND)

enum { EARLY_LIMIT = 64 << 10, LONG_HEADER_BIT = 0x80, ALERT_NO_APPLICATION_PROTOCOL = 120 };

/* The UDP payloads that a path is probed for, after the 1,200 bytes that all carry: over IPv6 with
 * MTUs of 1,500, 1,454, 1,390 and 1,280, and in jumbo frames. */
static const uint16_t probed_sizes[] = {1452, 1406, 1342, 1232, 8952};

void quic_init(struct quic_connection *connection, const struct quic_side *side,
               struct strand *strand, struct datagram_socket *socket)
{
    *connection = (struct quic_connection){.side = side,
                                           .strand = strand,
                                           .socket = socket,
                                           .handshake_until_ns = NEVER,
                                           .close_code = QUIC_NO_CODE};
    quic_init_sending(connection);
}

void quic_defaults(ngtcp2_settings *settings, ngtcp2_transport_params *parameters)
{
    ngtcp2_settings_default(settings);
    settings->initial_ts = fiber_now();
    settings->pmtud_probes = probed_sizes;
    settings->pmtud_probeslen = COUNT_OF(probed_sizes);
    settings->max_tx_udp_payload_size = probed_sizes[COUNT_OF(probed_sizes) - 1];

    ngtcp2_transport_params_default(parameters);
    parameters->initial_max_stream_data_bidi_local = QUIC_STREAM_WINDOW;
    parameters->initial_max_stream_data_bidi_remote = QUIC_STREAM_WINDOW;
    parameters->initial_max_stream_data_uni = QUIC_STREAM_WINDOW;
    parameters->initial_max_data = QUIC_CONNECTION_WINDOW;
    parameters->initial_max_streams_uni = QUIC_UNIDIRECTIONAL_LIMIT;
    parameters->active_connection_id_limit = 4;
}

void quic_attach(struct quic_connection *connection, const struct quic_application *application,
                 void *context)
{
    connection->application = application;
    connection->context = context;
    connection->has_input |= connection->early != NULL;
}

ngtcp2_conn *quic_transport(const struct quic_connection *connection)
{
    return connection->transport;
}

void quic_interrupt(struct quic_connection *connection)
{
    connection->has_input = true;
    condition_broadcast(&connection->reader);
    strand_resume(connection->strand);
}

void quic_fail(struct quic_connection *connection, int failure, const char *cause)
{
    if (connection->failure)
        return;
    connection->failure = failure;
    connection->cause = cause;
    quic_interrupt(connection);
}

static int failure_of_close(const ngtcp2_ccerr *close, const char **cause)
{
    uint64_t code = close->error_code;
    if (close->type != NGTCP2_CCERR_TYPE_TRANSPORT || code == NGTCP2_NO_ERROR)
        return -ERROR_CLOSED;
    if ((code & ~(uint64_t)UINT8_MAX) == NGTCP2_CRYPTO_ERROR)
        return tls_quic_alert_failure((uint8_t)code, cause);
    if (code == NGTCP2_CONNECTION_REFUSED)
        return -ECONNREFUSED;
    *cause = "The peer closed the QUIC connection with an error";
    return -ERROR_CLOSED;
}

static int failure_of(const struct quic_connection *connection, int error, const char **cause)
{
    switch (error) {
    case NGTCP2_ERR_DRAINING:
        return failure_of_close(ngtcp2_conn_get_ccerr(connection->transport), cause);
    case NGTCP2_ERR_IDLE_CLOSE:
        *cause = "The peer fell silent";
        return -ECONNABORTED;
    case NGTCP2_ERR_CRYPTO:
        return tls_quic_failure(connection->tls, cause);
    case NGTCP2_ERR_NOMEM:
        return -ENOMEM;
    case NGTCP2_ERR_RECV_VERSION_NEGOTIATION:
        *cause = "The server does not speak version 1 of QUIC";
        return -ERROR_MALFORMED;
    case NGTCP2_ERR_CALLBACK_FAILURE:
        return -ERROR_MALFORMED;
    default:
        *cause = ngtcp2_strerror(error);
        return -ERROR_MALFORMED;
    }
}

void quic_fail_in_library(struct quic_connection *connection, int library_error)
{
    const char *cause = NULL;
    int failure = failure_of(connection, library_error, &cause);
    connection->library_error = library_error;
    quic_fail(connection, failure, cause);
}

/* The packet with a short header, which is the last of its datagram if there is one. */
static struct slice find_1rtt_packet(struct slice rest)
{
    while (rest.size > 0 && rest.data[0] & LONG_HEADER_BIT) {
        ngtcp2_pkt_hd header;
        ngtcp2_ssize size =
            ngtcp2_pkt_decode_hd_long(&header, (const uint8_t *)rest.data, rest.size);
        if (size < 0 || header.type == NGTCP2_PKT_RETRY ||
            header.type == NGTCP2_PKT_VERSION_NEGOTIATION || header.len > rest.size - (size_t)size)
            return (struct slice){0};
        size_t whole = (size_t)size + header.len;
        rest = (struct slice){rest.data + whole, rest.size - whole};
    }
    return rest;
}

/* ngtcp2 would deliver streams in the call that ends the handshake, before there is an application
 * for them. So a 1-RTT packet is kept for later. Zeroes take its place, as a datagram with an
 * Initial packet must not shrink. Returns whether the datagram has anything else. */
static bool hold_back_1rtt(struct quic_connection *connection, const struct datagram_path *path,
                           struct slice datagram)
{
    struct slice packet = find_1rtt_packet(datagram);
    if (packet.size == 0)
        return true;
    if (buffer_size(connection->early) < EARLY_LIMIT)
        IGNORE(quic_queue_push(&connection->early,
                               &(struct datagram_burst){*path, packet, packet.size}));
    memset((char *)packet.data, 0, packet.size);
    return packet.size < datagram.size;
}

void quic_take_in(struct quic_connection *connection, struct datagram_burst burst)
{
    ngtcp2_path path = quic_path_view(&burst.path);
    connection->unanswered_size += burst.bytes.size;
    while (burst.bytes.size > 0 && !connection->failure) {
        struct slice datagram = datagram_burst_next(&burst);
        if (UNLIKELY(!connection->is_established) &&
            !hold_back_1rtt(connection, &burst.path, datagram))
            continue;
        int error =
            ngtcp2_conn_read_pkt(connection->transport, &path, NULL, (const uint8_t *)datagram.data,
                                 datagram.size, fiber_now());
        if (UNLIKELY(error))
            quic_fail_in_library(connection, error);
    }
    quic_send_soon(connection);
}

void quic_take_in_queue(struct quic_connection *connection, struct buffer **queue)
{
    for (struct datagram_burst burst; quic_queue_pop(*queue, &burst);)
        quic_take_in(connection, burst);
    buffer_give(queue);
}

static int await_input(struct quic_connection *connection, uint64_t until_ns)
{
    if (connection->failure)
        return connection->failure;
    return connection->has_input ? scope_check()
                                 : condition_wait(&connection->reader, "datagrams", until_ns);
}

int quic_read(struct quic_connection *connection, uint64_t until_ns)
{
    TRY(await_input(connection, until_ns));
    connection->has_input = false;
    if (UNLIKELY(connection->early) && connection->is_established)
        quic_take_in_queue(connection, &connection->early);
    connection->side->fetch(connection);
    tls_quic_clear_errors();
    return connection->failure;
}

bool quic_hibernate(struct quic_connection *connection, uint64_t until_ns)
{
    if (connection->has_input || connection->failure)
        return false;
    strand_hibernate(until_ns);
    return true;
}

static int exchange_flights(struct quic_connection *connection)
{
    while (!ngtcp2_conn_get_handshake_completed(connection->transport)) {
        uint64_t until_ns = connection->handshake_until_ns;
        if (fiber_now() >= until_ns)
            return -ETIME;
        TRY(await_input(connection, until_ns));
        if (ngtcp2_conn_is_server(connection->transport))
            TRY(fiber_yield_low_priority());
        TRY(quic_read(connection, until_ns));
    }
    return 0;
}

int quic_shake_hands(struct quic_connection *connection, uint64_t until_ns)
{
    connection->handshake_until_ns = MIN(connection->handshake_until_ns, until_ns);
    int result = tls_quic_conclude(connection->tls, exchange_flights(connection));
    connection->is_established = result == 0;
    quic_adopt_peer(connection);
    if (result == -ERROR_TLS_PROTOCOL && !connection->library_error) {
        ngtcp2_conn_set_tls_alert(connection->transport, ALERT_NO_APPLICATION_PROTOCOL);
        connection->library_error = NGTCP2_ERR_CRYPTO;
    }
    return result;
}

int quic_failure(const struct quic_connection *connection)
{
    return connection->failure;
}

const char *quic_failure_cause(const struct quic_connection *connection)
{
    return connection->cause;
}

void quic_set_close_code(struct quic_connection *connection, uint64_t code)
{
    if (connection->close_code == QUIC_NO_CODE)
        connection->close_code = code;
}

/* An idle timeout of 0 is none. */
static uint64_t ping_period_for(const ngtcp2_transport_params *parameters)
{
    uint64_t idle_ns = parameters ? parameters->max_idle_timeout : 0;
    return idle_ns ? MIN(MAX(idle_ns / 3, 100 * MILLISECOND), LONGEST_PING_PERIOD_NS)
                   : LONGEST_PING_PERIOD_NS;
}

void quic_keep_alive(struct quic_connection *connection, bool is_wanted)
{
    ngtcp2_conn *transport = connection->transport;
    uint64_t ours_ns = ping_period_for(ngtcp2_conn_get_local_transport_params(transport)),
             theirs_ns = ping_period_for(ngtcp2_conn_get_remote_transport_params(transport));
    ngtcp2_conn_set_keep_alive_timeout(transport, is_wanted ? MIN(ours_ns, theirs_ns) : UINT64_MAX);
    quic_send_soon(connection);
}

const struct stream *quic_tls(const struct quic_connection *connection)
{
    return tls_quic_description(connection->tls);
}

static struct ip_port ip_port_of(const ngtcp2_addr *from)
{
    union inet_address address = {0};
    memcpy(&address, from->addr, from->addrlen);
    return inet_address_ip_port(&address);
}

void quic_adopt_peer(struct quic_connection *connection)
{
    connection->peer = ip_port_of(&ngtcp2_conn_get_path(connection->transport)->remote);
}

struct ip_port quic_peer(const struct quic_connection *connection)
{
    return connection->peer;
}

struct ip_port quic_local(const struct quic_connection *connection)
{
    return ip_port_of(&ngtcp2_conn_get_path(connection->transport)->local);
}

/* There is no closing period: if the packet is lost, a server answers the next with a reset. */
void quic_close(struct quic_connection *connection)
{
    if (connection->tls)
        quic_send_close(connection);
    link_remove(&connection->sending.link);
    timer_unset(&connection->timer);
    buffer_give(&connection->early);
    buffer_give(&connection->unsent);
    tls_quic_free(connection->tls);
    ngtcp2_conn_del(connection->transport);
    connection->side->release(connection);
}
