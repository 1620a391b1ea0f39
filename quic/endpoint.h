/* A server's UDP socket, and the connections that it serves. All of them are on one worker. */
#pragma once

#include "net/datagram.h"
#include "quic/connection.h"
#include "quic/id_table.h"
#include "sched/strand.h"
#include "tls/context.h"
#include "tls/digest.h"

enum {
    /* With so many handshakes under way, a new client must first prove its address. */
    QUIC_RETRY_THRESHOLD = 64,
    /* With so many, it is ignored, and tries again. */
    QUIC_HANDSHAKE_LIMIT = 1024,
};

enum quic_reply {
    QUIC_REPLY_RETRY,
    QUIC_REPLY_VERSION_NEGOTIATION,
    QUIC_REPLY_RESET,
    QUIC_REPLY_REFUSAL,
    QUIC_REPLY_COUNT,
};

/* A client's first packet. */
struct quic_offer {
    struct quic_endpoint *endpoint;
    struct datagram_path path;
    ngtcp2_pkt_hd header;
    ngtcp2_cid original_id; /* that it chose before any Retry */
    bool is_validated;
};

/* Neither can park. */
struct quic_endpoint_owner {
    /* Calls quic_accept or quic_refuse, or ignores the offer. */
    void (*admit)(const struct quic_offer *offer);
    void (*replied)(struct quic_endpoint *endpoint, enum quic_reply reply);
};

struct quic_endpoint {
    const struct quic_endpoint_owner *owner;
    struct datagram_socket socket;
    unsigned index; /* of the socket, in its port */
    struct id_table ids;
    unsigned handshakes;
    uint64_t replies_paid_ns; /* for the limit on stateless replies */
    uint8_t retry_secret[SHA256_SIZE], reset_secret[SHA256_SIZE];
};

/* The descriptor remains the caller's. The endpoint can reset the connections of an earlier process
 * that had the same machine, address and private key. */
void quic_endpoint_init(struct quic_endpoint *endpoint, const struct quic_endpoint_owner *owner,
                        int fd, unsigned index, const struct tls_context *tls);

/* Receives until the scope is cancelled, on a pinned strand. Returns -ECANCELED or -ENOMEM. */
MUST_CHECK int quic_endpoint_run(struct quic_endpoint *endpoint);

/* Once it has no connections. */
void quic_endpoint_release(struct quic_endpoint *endpoint);

/* A connection for `strand`, which the caller then starts, pinned to this worker. It ends when the
 * client has been silent for `idle_ns`. NULL when memory is out. */
struct quic_connection *quic_accept(const struct quic_offer *offer, struct strand *strand,
                                    struct tls_context *tls, uint64_t idle_ns);

/* Tells the client so, which can then use TCP at once. */
void quic_refuse(const struct quic_offer *offer);

/* Parks for the handshake of a connection from quic_accept. Gives -EAGAIN if the first packet was
 * no good, or has been answered with a Retry. The caller closes the connection in any case. */
MUST_CHECK int quic_handshake(struct quic_connection *connection, uint64_t until_ns);

/* Brings the end of the handshake forward, and does quic_interrupt. For any strand of its worker.
 */
void quic_limit_handshake(struct quic_connection *connection, uint64_t until_ns);

/* Makes its reader fail with -ECONNABORTED. For any strand of its worker. */
void quic_abort(struct quic_connection *connection);
