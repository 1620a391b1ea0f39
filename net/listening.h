/* The listening sockets of one configured address. For set-up: this may block, and never parks. */
#pragma once

#include "config/value/url.h"
#include "net/socket_file.h"

/* Zeroes are none. */
struct listening {
    struct location bound; /* the address, with the port that the kernel chose if it was 0 */
    int fds[ADDRESS_LIST_LIMIT];
    unsigned count;
    struct socket_file file; /* of a Unix socket, if it is weft's to remove */
    bool inherits_file;      /* it will be, once this process has taken over */
};

/* Takes inherited sockets where there are any. `mode` is that of a Unix socket, or 0. After a
 * failure there is nothing to close. */
MUST_CHECK int listening_open(struct listening *listening, const struct location *location,
                              mode_t mode, struct problem *problem);

/* The same sockets as `other`, which may then be closed. Close it also after a failure. */
MUST_CHECK int listening_share(struct listening *listening, const struct listening *other,
                               struct problem *problem);

void listening_close(struct listening *listening);

/* Given the result of a bind, sleeps and returns true if the address is worth another try. */
bool listening_await_predecessor(int result);
