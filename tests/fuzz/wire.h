/* A connection in memory, for fibers. What the peer sends is fixed beforehand, and what weft sends
 * is kept. */
#pragma once

#include "base/text.h"
#include "net/socket.h"

struct wire {
    struct slice unread;
    size_t step;      /* the most that a fill gives; 0 for no limit */
    bool hesitates;   /* every other fill gives -ETIME */
    bool takes_turns; /* before each fill, the strand's other fibers run until they park */
    int error_at_end; /* 0 for a clean close */
    struct text sent;

    struct socket socket;
    struct deferred turn;
    bool has_hesitated;
};

/* Declares a wire with those members, which is closed at the end of the block. */
#define WIRE(name, ...)                                   \
    AT_EXIT(wire_close) struct wire name = {__VA_ARGS__}; \
    wire_open(&(name))

void wire_open(struct wire *wire);
void wire_close(struct wire *wire);

static inline struct stream *wire_stream(struct wire *wire)
{
    return &wire->socket.stream;
}

/* All that weft has written so far. */
struct slice wire_output(struct wire *wire);
