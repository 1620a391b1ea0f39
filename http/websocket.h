/* What weft needs of RFC 6455: the values in the handshake, writing frames, and the frame
 * boundaries in one direction. Those are tracked without reading the payloads, so that a Close
 * frame can be inserted between two frames. */
#pragma once

#include "base/slice.h"

enum { WEBSOCKET_HEADER_LIMIT = 14, WEBSOCKET_CLOSE_LIMIT = 8 };

enum websocket_opcode {
    WEBSOCKET_TEXT = 0x1,
    WEBSOCKET_BINARY = 0x2,
    WEBSOCKET_CLOSE = 0x8,
    WEBSOCKET_PING = 0x9,
    WEBSOCKET_PONG = 0xa,
};

enum {
    WEBSOCKET_NORMAL_CLOSURE = 1000,
    WEBSOCKET_GOING_AWAY = 1001,
    WEBSOCKET_PROTOCOL_ERROR = 1002,
    WEBSOCKET_NO_CODE = 1005, /* stands for a Close frame that has none */
    WEBSOCKET_TOO_BIG = 1009,
};

static inline bool websocket_code_can_be_sent(unsigned code)
{
    return (code >= 1000 && code <= 1003) || (code >= 1007 && code <= 1014) ||
           (code >= 3000 && code <= 4999);
}

#define WEBSOCKET_KEY SLICE("Sec-WebSocket-Key")
#define WEBSOCKET_ACCEPT SLICE("Sec-WebSocket-Accept")

enum { WEBSOCKET_KEY_SIZE = 24, WEBSOCKET_ACCEPT_STORAGE = 29 };

struct slice websocket_make_key(char storage[static WEBSOCKET_KEY_SIZE]);

/* What a server must answer to that key. Its data is NULL when memory is out. */
struct slice websocket_accept_value(char storage[static WEBSOCKET_ACCEPT_STORAGE],
                                    const char key[static WEBSOCKET_KEY_SIZE]);

/* Zeroes are the start. */
struct websocket_frames {
    uint64_t payload_left;
    uint8_t header[WEBSOCKET_HEADER_LIMIT];
    uint8_t header_size; /* so far, of a header that is not whole */
    bool has_closed;     /* a Close frame has begun */
};

/* Takes `bytes` up to the end of the present frame, or of the next if none has begun. Returns how
 * many that is. */
size_t websocket_take_frame(struct websocket_frames *frames, struct slice bytes);

static inline bool websocket_is_between_frames(const struct websocket_frames *frames)
{
    return frames->header_size == 0 && frames->payload_left == 0;
}

/* A client masks its frames, and a server does not. */
enum websocket_sender { WEBSOCKET_SERVER, WEBSOCKET_CLIENT };

/* Writes a final frame, and returns its size. That is at most WEBSOCKET_HEADER_LIMIT more than the
 * payload's. */
size_t websocket_put_frame(char *into, enum websocket_sender sender, enum websocket_opcode opcode,
                           struct slice payload);

struct slice websocket_close_frame(char storage[static WEBSOCKET_CLOSE_LIMIT],
                                   enum websocket_sender sender, uint16_t status);
