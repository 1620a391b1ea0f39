/* Connected sockets on loopback, for tests on fibers. */
#pragma once

#include "tests/unit/support/fibers.h"

#include "net/socket.h"

/* Returns a listening descriptor, on a port of the kernel's choice. */
int listen_on(const char *host, struct address *address);

void connect_pair(const char *host, struct socket *client, struct socket *server);

/* Reads until the stream's input holds that many bytes. */
void await_input(struct stream *stream, size_t size);
