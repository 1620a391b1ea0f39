/* A client's connection: a strand, which dozes between requests. This struct is all the memory that
 * an idle cleartext connection takes. */
#pragma once

#include "net/socket.h"

struct listener;

/* In order; those in between are named after what is awaited. */
enum connection_phase {
    CONNECTION_ACCEPTED,
    CONNECTION_PROXY_HEADER,
    CONNECTION_HANDSHAKE,
    CONNECTION_FIRST_BYTES,
    CONNECTION_OPEN,
};

/* What few connections need. */
struct connection_extras {
    struct ip_port destination; /* from a PROXY header; zeroes for none */
    struct list bound;          /* see bound_connection.h */
};

struct connection {
    struct strand strand;
    struct socket socket;
    struct stream *stream; /* the socket's, or TLS over it */
    struct h2_server *h2;  /* NULL for HTTP/1 */
    struct listener *listener;
    struct metric *open_gauge;        /* that counts it, or NULL */
    struct connection_extras *extras; /* NULL until one is needed */
    struct ip_port peer;              /* the socket's, or the source in a PROXY header */
    bool nameless;                    /* a PROXY header has said that its source is unknown */
    bool trusted; /* the peer is among the trusted proxies, as of its last request */
    enum connection_phase phase : 8;
};

_Static_assert(sizeof(struct connection) <= 448,
               "This is all that an idle connection costs, and the allocator's next class is 512");

/* Takes over the descriptor, with its places under the caps, and serves it under the listener's
 * supervisor. Does not park. */
void connection_start(struct listener *listener, int fd, const struct address *peer);

/* Returns 0 or -ENOMEM. */
MUST_CHECK int connection_make_extras(struct connection *connection);

static inline bool connection_has_bound(const struct connection *connection)
{
    return connection->extras && !list_is_empty(&connection->extras->bound);
}

/* What the client has connected to. May cost a system call. */
struct ip_port connection_destination(const struct connection *connection);
