/* A client's connection: a strand, which dozes between requests. This struct is all the memory that
 * an idle cleartext connection takes. */
#pragma once

#include "net/socket.h"

struct listener;

struct connection {
    struct strand strand;
    struct socket socket;
    struct stream *stream; /* the socket's, or TLS over it */
    struct h2_server *h2;  /* NULL for HTTP/1 */
    struct listener *listener;
    struct ip_port peer;
    enum { CONNECTION_ACCEPTED, CONNECTION_SILENT, CONNECTION_SECURED, CONNECTION_OPEN } phase;
};

/* Takes over the descriptor, and serves it under the listener's supervisor. Does not park. */
void connection_start(struct listener *listener, int fd, const struct address *peer);
