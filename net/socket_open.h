/* Making TCP and Unix sockets: by connecting, or by listening and accepting. */
#pragma once

#include "net/socket.h"

/* Parks. On failure there is nothing to close. */
MUST_CHECK int socket_connect(struct socket *socket, const struct address *address,
                              uint64_t until_ns);

/* The same, from a local address of the same family, or from any if `source` is NULL. */
MUST_CHECK int socket_connect_from(struct socket *socket, const struct address *source,
                                   const struct address *address, uint64_t until_ns);

/* Returns 0 if connections can start from that address, and -EADDRNOTAVAIL if it is not local. */
MUST_CHECK int socket_check_source(const struct address *source);

enum listen_scope { LISTEN_EXACT, LISTEN_BOTH_FAMILIES };

/* Returns a listening descriptor. With LISTEN_BOTH_FAMILIES, [::] takes IPv4 clients too. */
MUST_CHECK int socket_listen(const struct address *address, enum listen_scope scope);

/* Gives a TCP socket from elsewhere the options of those made here. Accepted ones inherit them. */
void socket_tune(int fd);

/* Parks. Returns a connected descriptor. */
MUST_CHECK int socket_accept(int listener, struct address *peer);
