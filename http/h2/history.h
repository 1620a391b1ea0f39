/* The states of a client's recent streams, and a rate limit on its resets. nghttp2 forgets a closed
 * stream and ignores later frames for it, where RFC 9113 5.1 requires an error. It also limits only
 * the resets that it receives, and not those that a client provokes. Nothing here reads a clock.
 * Zeroes are a new connection. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { H2_REMEMBERED_STREAMS = 256, H2_RESET_BURST = 1000, H2_RESETS_A_SECOND = 100 };

struct h2_history {
    int32_t newest_id;
    bool in_header_block;
    uint8_t states[H2_REMEMBERED_STREAMS];
    uint64_t resets_paid_ns; /* when the rate limit's bucket will be full again */
};

/* Takes the header of each frame from the client, in order. Returns NGHTTP2_NO_ERROR, or the code
 * of the connection error that the frame is. */
uint32_t h2_history_admit(struct h2_history *history, uint8_t type, uint8_t flags, int32_t id);

/* For a reset that the client sent or provoked. Returns whether it is within the limit. */
bool h2_history_charge_reset(struct h2_history *history, uint64_t now_ns);

/* Each stream that completes allows one more reset, so a busy client may cancel in proportion. */
void h2_history_credit_stream(struct h2_history *history);
