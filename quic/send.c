/* A connection's output and its timer. */
#include "quic/internal.h"

#include "sched/timer.h"

/* A response that is ready this soon carries the acknowledgment of its request, and the next
 * request that of the response. Peers are told to allow 25 ms. */
#define ACK_DELAY_NS (2 * MILLISECOND)

/* A timer is no finer than this unless output waits for it (RFC 9002's kGranularity). */
#define GRANULARITY_NS MILLISECOND

enum {
    ACK_AT_ONCE_SIZE = 8 << 10, /* so much input is a transfer, whose sender waits for the ACK */
    UNPACED_LIMIT = 8 << 10,    /* less than an initial congestion window */
    BURSTS_A_ROUND = 4,
};

static int next_output(struct quic_connection *connection, struct quic_output *output)
{
    output->id = -1;
    output->fin = false;
    output->count = 0;
    if (!connection->application || ngtcp2_conn_get_max_data_left(connection->transport) == 0)
        return 0;
    return connection->application->next_output(connection->context, output);
}

/* A packet that ends while there is more to write is padded, as only packets of one size can share
 * a burst. */
static uint32_t flags_for(const struct quic_output *output)
{
    return NGTCP2_WRITE_STREAM_FLAG_MORE | (output->fin ? NGTCP2_WRITE_STREAM_FLAG_FIN : 0) |
           (output->count > 0 ? NGTCP2_WRITE_STREAM_FLAG_PADDING : 0);
}

static ngtcp2_ssize write_packet(ngtcp2_conn *transport, ngtcp2_path *path, ngtcp2_pkt_info *ecn,
                                 uint8_t *into, size_t capacity, ngtcp2_tstamp now_ns, void *user)
{
    (void)ecn;
    struct quic_connection *connection = user;
    const struct quic_application *application = connection->application;
    for (;;) {
        struct quic_output output;
        if (next_output(connection, &output) < 0)
            return NGTCP2_ERR_CALLBACK_FAILURE;
        ngtcp2_ssize taken = -1;
        ngtcp2_ssize size = ngtcp2_conn_writev_stream(transport, path, NULL, into, capacity, &taken,
                                                      flags_for(&output), output.id, output.pieces,
                                                      output.count, now_ns);
        if (taken >= 0 && application->wrote(connection->context, output.id, (size_t)taken) < 0)
            return NGTCP2_ERR_CALLBACK_FAILURE;
        if (size == NGTCP2_ERR_STREAM_DATA_BLOCKED) {
            application->blocked(connection->context, output.id);
        } else if (size == NGTCP2_ERR_STREAM_SHUT_WR || size == NGTCP2_ERR_STREAM_NOT_FOUND) {
            application->write_shut(connection->context, output.id);
        } else if (size != NGTCP2_ERR_WRITE_MORE) {
            connection->has_backlog = output.id >= 0;
            connection->has_written_all = size == 0;
            return size;
        }
    }
}

/* Any other failure is as good as a loss on the way. */
static void transmit(struct quic_connection *connection, struct datagram_burst *burst)
{
    int result = datagram_send(connection->socket, burst);
    if (result == -EAGAIN) {
        IGNORE(quic_queue_push(&connection->unsent, burst));
    } else if (result == -ECONNREFUSED && connection->socket->is_connected) {
        connection->icmp_error = result;
        quic_interrupt(connection);
    }
}

static void transmit_unsent(struct quic_connection *connection)
{
    struct buffer *unsent = connection->unsent;
    connection->unsent = NULL;
    for (struct datagram_burst burst; quic_queue_pop(unsent, &burst);)
        transmit(connection, &burst);
    buffer_give(&unsent);
}

/* For ngtcp2 to fill in. */
static ngtcp2_path path_into(struct datagram_path *path)
{
    return (ngtcp2_path){.local.addr = &path->local.any, .remote.addr = &path->peer.any};
}

static void send_burst(struct quic_connection *connection, uint8_t *storage, size_t capacity)
{
    struct datagram_burst burst;
    ngtcp2_path path = path_into(&burst.path);
    ngtcp2_ssize size = ngtcp2_conn_write_aggregate_pkt2(
        connection->transport, &path, &(ngtcp2_pkt_info){0}, storage, capacity, &burst.segment_size,
        write_packet, DATAGRAM_BURST_COUNT, fiber_now());
    if (size < 0)
        quic_fail_in_library(connection, (int)size);
    if (size <= 0)
        return;
    burst.bytes = (struct slice){(const char *)storage, (size_t)size};
    connection->unpaced_size += (size_t)size;
    transmit(connection, &burst);
}

/* Pacing a few small packets would only cost a timer. And until the handshake has measured the
 * round trip, the pace is that of a very slow path. */
static void set_pace(struct quic_connection *connection)
{
    if (connection->unpaced_size < UNPACED_LIMIT || !connection->is_established)
        return;
    ngtcp2_conn_update_pkt_tx_time(connection->transport, fiber_now());
    connection->unpaced_size = 0;
}

static void send_round(struct quic_connection *connection)
{
    struct buffer *storage = buffer_take(DATAGRAM_BURST_SIZE);
    if (!storage)
        quic_fail(connection, -ENOMEM, NULL);
    size_t quantum = ngtcp2_conn_get_send_quantum(connection->transport);
    connection->has_written_all = false;
    for (unsigned count = 0; count < BURSTS_A_ROUND && !connection->has_written_all &&
                             !connection->unsent && !connection->failure;
         count++) {
        send_burst(connection, (uint8_t *)storage->data, MIN(quantum, DATAGRAM_BURST_SIZE));
        if (connection->unpaced_size >= quantum / 2)
            set_pace(connection);
    }
    set_pace(connection);
    buffer_give(&storage);
}

static uint64_t next_round_ns(const struct quic_connection *connection)
{
    uint64_t expiry_ns = ngtcp2_conn_get_expiry(connection->transport),
             soon_ns = fiber_after(GRANULARITY_NS);
    if (connection->unsent)
        return soon_ns;
    if (!connection->has_written_all)
        return fiber_now();
    return connection->has_backlog ? expiry_ns : MAX(expiry_ns, soon_ns);
}

static void handle_expiry(struct quic_connection *connection)
{
    if (ngtcp2_conn_get_expiry(connection->transport) > fiber_now())
        return;
    int error = ngtcp2_conn_handle_expiry(connection->transport, fiber_now());
    if (error)
        quic_fail_in_library(connection, error);
}

void quic_send_now(struct quic_connection *connection)
{
    if (connection->failure)
        return;
    connection->ack_by_ns = 0;
    connection->unanswered_size = 0;
    handle_expiry(connection);
    if (UNLIKELY(connection->unsent))
        transmit_unsent(connection);
    send_round(connection);
    if (connection->failure)
        return;
    timer_set(&connection->timer, next_round_ns(connection));
    if (connection->application && connection->application->sent)
        connection->application->sent(connection->context);
}

void quic_delay_ack(struct quic_connection *connection)
{
    if (!connection->ack_by_ns)
        connection->ack_by_ns = fiber_after(ACK_DELAY_NS);
}

static bool can_wait(struct quic_connection *connection)
{
    struct quic_output output;
    return fiber_now() < connection->ack_by_ns && connection->unanswered_size < ACK_AT_ONCE_SIZE &&
           !connection->has_backlog && connection->has_written_all && !connection->failure &&
           next_output(connection, &output) == 0 && output.id < 0;
}

static void send_at_end_of_turn(struct deferred *sending)
{
    struct quic_connection *connection = CONTAINER_OF(sending, struct quic_connection, sending);
    if (can_wait(connection))
        timer_set(&connection->timer, connection->ack_by_ns);
    else
        quic_send_now(connection);
}

void quic_send_soon(struct quic_connection *connection)
{
    strand_defer(connection->strand, &connection->sending);
}

static void on_timer(struct timer *timer)
{
    quic_send_soon(CONTAINER_OF(timer, struct quic_connection, timer));
}

void quic_init_sending(struct quic_connection *connection)
{
    connection->sending.run = send_at_end_of_turn;
    connection->timer.fire = on_timer;
}

/* False if the peer is told nothing. */
static bool choose_close_reason(const struct quic_connection *connection, ngtcp2_ccerr *reason)
{
    int error = connection->library_error;
    ngtcp2_ccerr_default(reason);
    if (error == NGTCP2_ERR_DRAINING || error == NGTCP2_ERR_IDLE_CLOSE ||
        error == NGTCP2_ERR_DROP_CONN || error == NGTCP2_ERR_RETRY ||
        error == NGTCP2_ERR_RECV_VERSION_NEGOTIATION)
        return false;
    if (error == NGTCP2_ERR_CRYPTO)
        ngtcp2_ccerr_set_tls_alert(reason, ngtcp2_conn_get_tls_alert(connection->transport), NULL,
                                   0);
    else if (connection->close_code != QUIC_NO_CODE &&
             (!error || error == NGTCP2_ERR_CALLBACK_FAILURE))
        ngtcp2_ccerr_set_application_error(reason, connection->close_code, NULL, 0);
    else if (error)
        ngtcp2_ccerr_set_liberr(reason, error, NULL, 0);
    else if (ngtcp2_conn_is_server(connection->transport))
        reason->error_code = NGTCP2_CONNECTION_REFUSED; /* no application has had it */
    return true;
}

void quic_send_close(struct quic_connection *connection)
{
    ngtcp2_ccerr reason;
    if (!choose_close_reason(connection, &reason))
        return;
    uint8_t storage[NGTCP2_MAX_UDP_PAYLOAD_SIZE];
    struct datagram_burst burst = {.segment_size = sizeof storage};
    ngtcp2_path path = path_into(&burst.path);
    ngtcp2_ssize size = ngtcp2_conn_write_connection_close(
        connection->transport, &path, NULL, storage, sizeof storage, &reason, fiber_now());
    burst.bytes = (struct slice){(const char *)storage, (size_t)MAX(size, 0)};
    IGNORE(datagram_send(connection->socket, &burst));
}
