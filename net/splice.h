/* Moves bytes from one cleartext socket to another through a pipe, without copying them. The
 * system calls are made directly, as the ring would hand them to kernel threads. */
#pragma once

#include "net/socket.h"
#include "sched/pipe.h"

struct splice {
    struct socket *from, *to;
    struct pipe *pipe;
    size_t held;
    size_t last_size; /* that the pipe held before it was last drained */
};

/* False where there is TLS, input that has been received already, or no pipe to spare. Until it is
 * closed, nobody else may read `from` or write `to`. */
MUST_CHECK bool splice_open(struct splice *splice, struct stream *from, struct stream *to);

void splice_close(struct splice *splice);

/* Parks, as stream_fill does, and adds at most `limit` bytes to the pipe, which must be empty. */
MUST_CHECK ssize_t splice_fill(struct splice *splice, uint64_t limit, uint64_t until_ns);

/* For a caller that knows that `expected_size` bytes are to come. Following a fast sender packet by
 * packet would cost a wake-up for each, so this may park until many have come, for 1 ms at most. */
MUST_CHECK int splice_await_batch(struct splice *splice, uint64_t expected_size);

/* Adds what is there already and fits, and returns its size. */
MUST_CHECK ssize_t splice_fill_more(struct splice *splice, uint64_t limit);

/* Copies out the next bytes that have arrived, if any, and leaves them to be spliced or read. */
struct slice splice_peek(struct splice *splice, char *storage, size_t capacity);

enum splice_sequel { SPLICE_THEN_NOTHING, SPLICE_THEN_OUTPUT /* in the same turn */ };

/* Parks, as stream_drain does, until the pipe is empty. */
MUST_CHECK int splice_drain(struct splice *splice, enum splice_sequel sequel);
