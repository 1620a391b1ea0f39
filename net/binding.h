/* The listening sockets of one address as people write it. For set-up: it blocks the thread. */
#pragma once

#include "config/location.h"
#include "net/socket_file.h"

struct binding {
    struct location bound; /* with the port that the kernel chose, if that was left to it */
    int fds[ADDRESS_LIST_LIMIT];
    unsigned count;
    struct socket_file file;
};

/* `mode` is that of a Unix socket, or 0. After a failure there is nothing to close. */
MUST_CHECK int binding_open(struct binding *binding, const struct location *location, mode_t mode,
                            struct problem *problem);
void binding_close(struct binding *binding);
