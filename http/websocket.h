/* What weft needs of RFC 6455: the values in the handshake, and the frame boundaries in one
 * direction. Those are tracked without reading the payloads, so that a Close frame can be inserted
 * between two frames. */
#pragma once

#include "base/slice.h"

enum { WEBSOCKET_HEADER_LIMIT = 14, WEBSOCKET_CLOSE_LIMIT = 8, WEBSOCKET_GOING_AWAY = 1001 };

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

struct slice websocket_close_frame(char storage[static WEBSOCKET_CLOSE_LIMIT],
                                   enum websocket_sender sender, uint16_t status);
