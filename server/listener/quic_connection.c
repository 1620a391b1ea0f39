#include "server/listener/quic_connection.h"

#include "http/h3/server.h"
#include "server/listener/connection_limit.h"
#include "server/listener/listener.h"
#include "server/request/exchange.h"
#include "tls/stream.h"

#include <stdlib.h>

/* QUIC's idle timeout ends a connection in silence. It comes this long after timeouts.keepalive,
 * which tells the client. */
#define IDLE_MARGIN_NS (5 * SECOND)
#define LONGEST_KEEPALIVE_NS (24 * 3600 * SECOND)

struct h3_connection {
    struct strand strand;
    struct link link;
    struct listener *listener;
    struct quic_connection *quic;
    struct h3_server *h3;                   /* NULL during the handshake */
    const struct listener_metrics *metrics; /* that count it; NULL until it has its places */
    struct client_extras *extras;
    _Atomic uint64_t closing_ns;
};

static void serve_stream(struct http_channel *channel, void *argument)
{
    struct h3_connection *connection = argument;
    struct client client;
    struct exchange exchange = {.arena = channel->arena, .client = &client, .channel = channel};
    int result = http_read_head(channel, &exchange.original, NEVER);
    const struct listener_binding *binding = listener_binding(connection->listener);
    client = (struct client){.peer = quic_peer(connection->quic),
                             .fd = -1,
                             .tls = quic_tls(connection->quic),
                             .alt_svc = binding->alt_svc,
                             .listener_name = binding->config->name,
                             .listener_index = binding->index,
                             .idle_until_ns = &connection->closing_ns,
                             .extras = &connection->extras};
    listener_dispatch(&exchange, binding, result);
}

static int shake_hands(struct h3_connection *connection)
{
    const struct listener_binding *binding = listener_binding(connection->listener);
    const struct listener_metrics *metrics = binding->metrics;
    uint64_t began_ns = fiber_now();
    int result =
        quic_handshake(connection->quic, fiber_after(binding->config->timeouts.handshake_ns));
    if (result == 0) {
        metric_observe(metrics->handshake_duration, clock_between(began_ns, clock_now()));
        metric_add(tls_was_resumed(quic_tls(connection->quic)) ? metrics->resumed_handshakes
                                                               : metrics->full_handshakes,
                   1);
    } else if (result != -EAGAIN && result != -ECANCELED && result != -ENOMEM) {
        metric_add(metrics->handshake_failures, 1);
    }
    return result;
}

/* It takes its places only after the handshake, as anybody can forge a first packet. */
static int open_connection(struct h3_connection *connection)
{
    const struct listener_metrics *metrics = listener_binding(connection->listener)->metrics;
    TRY(shake_hands(connection));
    TRY(connection_limit_take(connection->listener));
    connection->metrics = metrics;
    metric_add(metrics->connections, 1);
    metric_add(metrics->quic_connections, 1);
    metric_add(metrics->connections_open, 1);

    TRY(client_extras_ensure(&connection->extras));
    connection->extras->destination = quic_local(connection->quic);
    const struct listener_timeouts *timeouts = &listener_settings(connection->listener)->timeouts;
    struct h3_server_options options = {serve_stream, connection, timeouts->head_ns,
                                        timeouts->keepalive_ns, &connection->closing_ns};
    connection->h3 = h3_server_create(connection->quic, &options);
    return connection->h3 ? 0 : -ERROR_MALFORMED;
}

static void count_out(const struct h3_connection *connection)
{
    ngtcp2_conn_info info;
    ngtcp2_conn_get_conn_info(quic_transport(connection->quic), &info);
    metric_add(connection->metrics->quic_packets_sent, (int64_t)info.pkt_sent);
    metric_add(connection->metrics->quic_packets_lost, (int64_t)info.pkt_lost);
    metric_add(connection->metrics->connections_open, -1);
    connection_limit_release(connection->listener);
}

static int close_connection(struct h3_connection *connection)
{
    if (connection->h3)
        h3_server_destroy(connection->h3);
    client_extras_close_resources(connection->extras);
    if (connection->metrics)
        count_out(connection);
    link_remove(&connection->link);
    quic_close(connection->quic);
    connection->listener->quic_connection_count--;
    return 0;
}

/* Runs at the start, and then whenever the strand resumes. */
static int run(struct strand *strand, int resumed)
{
    struct h3_connection *connection = CONTAINER_OF(strand, struct h3_connection, strand);
    int result = resumed == -EINTR ? 0 : resumed;
    if (result == 0 && !connection->h3)
        result = open_connection(connection);
    if (result == -ENOMEM)
        listener_warn_of_memory(connection->listener);
    return result == 0 && h3_server_run(connection->h3) ? 0 : close_connection(connection);
}

static void release(struct strand *strand)
{
    struct h3_connection *connection = CONTAINER_OF(strand, struct h3_connection, strand);
    free(connection->extras);
    free(connection);
}

static struct h3_connection *create(const struct listener_binding *binding,
                                    const struct quic_offer *offer)
{
    struct h3_connection *connection = calloc(1, sizeof *connection);
    if (!connection)
        return NULL;
    uint64_t keepalive_ns = MIN(binding->config->timeouts.keepalive_ns, LONGEST_KEEPALIVE_NS);
    connection->listener = binding->listener;
    connection->quic =
        quic_accept(offer, &connection->strand, binding->tls, keepalive_ns + IDLE_MARGIN_NS);
    if (connection->quic)
        return connection;
    free(connection);
    return NULL;
}

void quic_connection_start(const struct listener_binding *binding, const struct quic_offer *offer,
                           struct list *connections, uint64_t closing_ns)
{
    static const struct strand_kind kind = {"connection", run, release};
    struct listener *listener = binding->listener;
    struct h3_connection *connection = create(binding, offer);
    if (!connection) {
        listener_warn_of_memory(listener);
        return;
    }
    connection->closing_ns = closing_ns;
    quic_limit_handshake(connection->quic, closing_ns);
    list_push(connections, &connection->link);
    listener->quic_connection_count++;
    strand_pin(&connection->strand);
    if (supervisor_start(listener->component.work, &connection->strand, &kind, thread_index()) <
        0) {
        close_connection(connection);
        release(&connection->strand);
    }
}

void quic_connections_drain(const struct list *connections, uint64_t closing_ns)
{
    LIST_FOR_EACH(link, connections) {
        struct h3_connection *connection = CONTAINER_OF(link, struct h3_connection, link);
        if (closing_ns < connection->closing_ns) {
            connection->closing_ns = closing_ns;
            quic_limit_handshake(connection->quic, closing_ns);
        }
    }
}

void quic_connections_abort(const struct list *connections)
{
    LIST_FOR_EACH(link, connections)
        quic_abort(CONTAINER_OF(link, struct h3_connection, link)->quic);
}
