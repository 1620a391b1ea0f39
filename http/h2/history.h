/* The states of a client's recent streams. nghttp2 forgets a closed stream and ignores later frames
 * for it, where RFC 9113 5.1 requires an error. Zeroes are a new connection. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { H2_REMEMBERED_STREAMS = 256 };

struct h2_history {
    int32_t newest_id;
    bool in_header_block;
    uint8_t states[H2_REMEMBERED_STREAMS];
};

/* Takes the header of each frame from the client, in order. Returns NGHTTP2_NO_ERROR, or the code
 * of the connection error that the frame is. */
uint32_t h2_history_admit(struct h2_history *history, uint8_t type, uint8_t flags, int32_t id);
