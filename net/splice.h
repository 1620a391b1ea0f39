/* Moves bytes from one cleartext socket to another through a pipe, without copying them. The
 * system calls are made directly, as the ring would hand them to kernel threads. */
#pragma once

#include "net/socket.h"

struct splice {
    struct socket *from, *to;
    int from_flags, to_flags; /* to be put back */
    int pipe[2];
    size_t held;
};

/* False where there is TLS, input that has been received already, or no pipe to spare. Until it is
 * closed, nobody else may read `from` or write `to`. */
MUST_CHECK bool splice_open(struct splice *splice, struct stream *from, struct stream *to);

/* The same where the other direction may be spliced meanwhile. Both sockets stay non-blocking after
 * splice_close, as that direction may still need them so. */
MUST_CHECK bool splice_open_duplex(struct splice *splice, struct stream *from, struct stream *to);

void splice_close(struct splice *splice);

/* Parks, as stream_fill does, and takes in at most `limit` bytes. The pipe must be empty. */
MUST_CHECK ssize_t splice_fill(struct splice *splice, uint64_t limit, uint64_t until_ns);

/* Parks, as stream_drain does, until the pipe is empty. */
MUST_CHECK int splice_drain(struct splice *splice);
