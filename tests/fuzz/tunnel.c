/* An input is a byte that says in what steps the rest arrives, and one direction of a WebSocket
 * that the proxy carries. The steps must make no difference to where its frames end. */
#include "http/websocket.h"
#include "tests/fuzz/target.h"

static struct text find_ends(struct slice input, size_t step)
{
    struct websocket_frames frames = {0};
    struct text ends = {0};
    for (size_t at = 0; at < input.size;) {
        struct slice piece = slice_first(slice_after(input, at), step - at % step);
        size_t taken = websocket_take_frame(&frames, piece);
        bool has_ended = websocket_is_between_frames(&frames);
        REQUIRE(taken > 0 && (has_ended ? taken <= piece.size : taken == piece.size));
        at += taken;
        if (has_ended)
            text_format(&ends, "%zu %d,", at, frames.has_closed);
    }
    return ends;
}

void fuzz_tunnel(struct slice input)
{
    size_t step = take_byte(&input) + 1;
    AT_EXIT(text_release) struct text at_once = find_ends(input, SIZE_MAX);
    AT_EXIT(text_release) struct text in_steps = find_ends(input, step);
    REQUIRE(slice_equals(text_slice(&at_once), text_slice(&in_steps)));
}
