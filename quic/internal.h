/* What the files of quic/ share. */
#pragma once

#include "net/datagram.h"
#include "quic/connection.h"
#include "sched/buffer.h"
#include "sched/strand.h"
#include "tls/quic.h"

/* How a connection gets its datagrams: from an endpoint, or from a socket of its own. */
struct quic_side {
    /* Gives quic_take_in what has come. */
    void (*fetch)(struct quic_connection *connection);
    /* Makes an ID for the peer to use. Returns 0 or -ENOMEM. */
    int (*issue_id)(struct quic_connection *connection, ngtcp2_cid *id, size_t size,
                    uint8_t reset_token[static NGTCP2_STATELESS_RESET_TOKENLEN]);
    void (*retire_id)(struct quic_connection *connection, const ngtcp2_cid *id); /* may be NULL */
    /* Frees the struct that the connection is a part of. */
    void (*release)(struct quic_connection *connection);
};

struct quic_connection {
    const struct quic_side *side;
    ngtcp2_conn *transport;
    struct tls_quic *tls;
    struct strand *strand;
    struct datagram_socket *socket;
    const struct quic_application *application;
    void *context;

    struct condition reader;
    bool has_input; /* or there is another reason for quic_read to return */
    bool is_established;
    struct ip_port peer; /* the last address that the peer has proved to be its own */
    int icmp_error;      /* for a socket of its own, until what came before it has been taken in */
    uint64_t handshake_until_ns;
    struct buffer *early; /* 1-RTT packets that came during the handshake, as a queue */

    struct deferred sending;
    struct timer timer;
    bool has_backlog;       /* the last round of sending left output behind */
    bool has_written_all;   /* ngtcp2 has had no packet to give, in this round */
    size_t unpaced_size;    /* sent since ngtcp2 last set the pace */
    size_t unanswered_size; /* received since the last round of sending */
    uint64_t ack_by_ns;     /* until then an acknowledgment waits for company; or 0 */
    struct buffer *unsent;  /* a burst that the socket had no room for, as a queue */

    int failure;
    int library_error; /* ngtcp2's, if that is behind the failure */
    const char *cause;
    uint64_t close_code;
};

/* connection.c. quic_init leaves `transport` and `tls` to the caller. */
void quic_init(struct quic_connection *connection, const struct quic_side *side,
               struct strand *strand, struct datagram_socket *socket);
void quic_defaults(ngtcp2_settings *settings, ngtcp2_transport_params *parameters);
void quic_take_in(struct quic_connection *connection, struct datagram_burst burst);
void quic_take_in_queue(struct quic_connection *connection, struct buffer **queue);
MUST_CHECK int quic_shake_hands(struct quic_connection *connection, uint64_t until_ns);
void quic_adopt_peer(struct quic_connection *connection);
void quic_fail_in_library(struct quic_connection *connection, int library_error);

/* callbacks.c */
extern const ngtcp2_callbacks quic_callbacks;

/* send.c */
void quic_init_sending(struct quic_connection *connection);
void quic_delay_ack(struct quic_connection *connection);
void quic_send_close(struct quic_connection *connection);

/* queue.c: bursts, copied into a buffer. What is popped is valid until the buffer next changes. */
MUST_CHECK int quic_queue_push(struct buffer **queue, const struct datagram_burst *burst);
bool quic_queue_pop(struct buffer *queue, struct datagram_burst *burst);

/* The result points into `path`. */
static inline ngtcp2_path quic_path_view(const struct datagram_path *path)
{
    return (ngtcp2_path){
        .local = {(struct sockaddr *)&path->local.any, inet_address_size(&path->local)},
        .remote = {(struct sockaddr *)&path->peer.any, inet_address_size(&path->peer)},
    };
}
