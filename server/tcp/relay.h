/* Carries bytes both ways between two streams, so that each peer sees what it would see on a
 * connection of its own: a half-close as a half-close, and a reset as a reset, each after all the
 * bytes that came before it. */
#pragma once

#include "metrics/metric.h"
#include "net/stream.h"

struct relay_side {
    struct stream *stream;
    uint64_t *read_size; /* these two count what is read from it */
    struct metric *read_bytes;
    enum stream_ending ending; /* a result: how the caller is to close it */
};

/* The caller fills in the sides and `idle_ns`, and leaves zeroes in the rest. */
struct tcp_relay {
    struct relay_side client, server;
    uint64_t idle_ns;

    /* The first failure, and the side that it came from; NULL if both have been silent too long. A
     * side with -ETIME has stopped reading. */
    int error;
    const struct relay_side *failed;

    uint64_t active_ns;
    unsigned writers;     /* directions that wait for their receiver */
    unsigned inputs_over; /* directions that read no more */
    struct condition input_over;
};

/* Parks until both directions have ended, one has failed, or the scope is cancelled. Input that the
 * streams hold already is passed on first. */
void tcp_relay_run(struct tcp_relay *relay);
