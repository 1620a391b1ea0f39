/* What a client has done with its recent streams. nghttp2 forgets a stream when it closes and
 * ignores what comes for it later, where RFC 9113 5.1 wants an error; and it limits only the resets
 * that it receives. This reads no clock. Zeroes are a new connection. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { H2_REMEMBERED_STREAMS = 256, H2_RESET_BURST = 1000, H2_RESETS_A_SECOND = 100 };

struct h2_history {
    int32_t newest_id;
    bool in_header_block;
    uint8_t states[H2_REMEMBERED_STREAMS];
    uint64_t resets_paid_ns; /* when the resets so far will have been paid for */
};

/* Takes the header of each frame from the client, in order. Returns NGHTTP2_NO_ERROR, or the code
 * of the connection error that the frame is. */
uint32_t h2_history_admit(struct h2_history *history, uint8_t type, uint8_t flags, int32_t id);

/* For a reset that the client sent or provoked. Returns whether it is within the limit. */
bool h2_history_charge_reset(struct h2_history *history, uint64_t now_ns);

/* A stream that ran to its end pays for one reset, so a busy client may cancel in proportion. */
void h2_history_credit_stream(struct h2_history *history);
