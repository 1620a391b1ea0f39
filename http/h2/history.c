#include "http/h2/history.h"

#include "base/macros.h"

#include <nghttp2/nghttp2.h>

enum { SKIPPED, OPEN, ENDED };

static uint8_t *state_of(struct h2_history *history, int32_t id)
{
    return &history->states[id / 2 % H2_REMEMBERED_STREAMS];
}

static void open_stream(struct h2_history *history, int32_t id)
{
    int32_t oldest = MAX(history->newest_id, id - 2 * H2_REMEMBERED_STREAMS);
    for (int32_t skipped = id - 2; skipped > oldest; skipped -= 2)
        *state_of(history, skipped) = SKIPPED;
    *state_of(history, id) = OPEN;
    history->newest_id = id;
}

uint32_t h2_history_admit(struct h2_history *history, uint8_t type, uint8_t flags, int32_t id)
{
    /* Whatever else is wrong with a frame, that it interrupts a header block comes first. */
    if (history->in_header_block && type != NGHTTP2_CONTINUATION)
        return NGHTTP2_PROTOCOL_ERROR;
    if (type == NGHTTP2_HEADERS || type == NGHTTP2_CONTINUATION)
        history->in_header_block = !(flags & NGHTTP2_FLAG_END_HEADERS);

    /* Newer versions of nghttp2 drop this frame without a look at it. */
    if (type == NGHTTP2_PRIORITY && id == 0)
        return NGHTTP2_PROTOCOL_ERROR;

    bool carries_message = type == NGHTTP2_HEADERS || type == NGHTTP2_DATA;
    if (id % 2 == 0 || (!carries_message && type != NGHTTP2_RST_STREAM))
        return NGHTTP2_NO_ERROR;
    if (id > history->newest_id && type == NGHTTP2_HEADERS)
        open_stream(history, id);
    if (id > history->newest_id || history->newest_id - id >= 2 * H2_REMEMBERED_STREAMS)
        return NGHTTP2_NO_ERROR;

    uint8_t *state = state_of(history, id);
    if (carries_message && *state != OPEN)
        return *state == SKIPPED && type == NGHTTP2_HEADERS ? NGHTTP2_PROTOCOL_ERROR
                                                            : NGHTTP2_STREAM_CLOSED;
    if (!carries_message || (flags & NGHTTP2_FLAG_END_STREAM))
        *state = ENDED;
    return NGHTTP2_NO_ERROR;
}
