/* A client's connection: a strand, which hibernates between requests. This struct is all the memory
 * that an idle cleartext connection takes. */
#pragma once

#include "net/socket.h"
#include "server/request/client.h"

struct listener;

/* In order; those in between are named after what is awaited. */
enum connection_phase {
    CONNECTION_ACCEPTED,
    CONNECTION_PROXY_HEADER,
    CONNECTION_HANDSHAKE,
    CONNECTION_FIRST_BYTES,
    CONNECTION_OPEN,
};

struct connection {
    struct strand strand;
    struct socket socket;
    struct stream *stream; /* the socket's, or TLS over it */
    struct h2_server *h2;  /* NULL for HTTP/1 */
    struct listener *listener;
    struct metric *open_gauge;    /* that counts it, or NULL */
    struct client_extras *extras; /* NULL until one is needed */
    struct ip_port peer;          /* the socket's, or the source in a PROXY header */
    bool has_unknown_peer;        /* a PROXY header has said that its source is unknown */
    enum connection_phase phase : 8;
};

_Static_assert(sizeof(struct connection) <= 448,
               "This is all that an idle connection costs, and the allocator's next class is 512");

/* Takes over the descriptor, with its places under the connection limits, and serves it under the
 * listener's supervisor. Does not park. */
void connection_start(struct listener *listener, int fd, const struct address *peer);
