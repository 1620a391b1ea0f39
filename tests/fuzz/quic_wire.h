/* A QUIC connection in memory, in place of quic/ and ngtcp2, whose encryption no fuzzer gets past.
 * There is one at a time. What the peer does is fixed beforehand, and what weft sends is dropped.
 *
 * Each part of the script is an event: a byte each for its kind and its stream, and its payload. */
#pragma once

#include "quic/connection.h"

enum quic_event {
    /* A byte for the type of an HTTP/3 frame, and its payload. That of HEADERS is
     * `name=value|name=value`, in which what has no name is QPACK as it stands. */
    EVENT_FRAME,
    EVENT_LAST_FRAME, /* the same, and the end of the stream */
    EVENT_BYTES,
    EVENT_END,
    EVENT_RESET,
    EVENT_STOP_SENDING,
    EVENT_WINDOW, /* lets weft send as many more bytes as the payload has */
    EVENT_ACKNOWLEDGE,
    EVENT_COUNT,
};

enum quic_wire_side { QUIC_WIRE_SERVER, QUIC_WIRE_CLIENT };

/* The script's first byte is each stream's first window, in fours; 0 for no limit. A client has
 * opened all its streams already. */
struct quic_connection *quic_wire_open(enum quic_wire_side side, struct slice script);
