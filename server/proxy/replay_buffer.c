#include "server/proxy/replay_buffer.h"

int replay_gather(struct replay *replay)
{
    for (struct slice piece;
         !replay_is_whole(replay) && buffer_size(replay->kept) < REPLAY_LIMIT;) {
        ssize_t size = exchange_poll_body(replay->exchange, &piece);
        if (size <= 0)
            return size == -ETIME ? 0 : (int)size;
        TRY(buffer_append(&replay->kept, piece));
    }
    return 0;
}

static void keep(struct replay *replay, struct slice piece)
{
    if (replay->lost || buffer_size(replay->kept) + piece.size > REPLAY_LIMIT ||
        buffer_append(&replay->kept, piece) < 0) {
        replay->lost = true;
        buffer_give(&replay->kept);
    }
}

ssize_t replay_read(struct replay *replay, uint64_t *position, struct slice *piece)
{
    *piece = slice_after(buffer_slice(replay->kept), *position);
    if (piece->size == 0) {
        ssize_t size = exchange_read_body(replay->exchange, piece);
        if (size <= 0)
            return size;
        keep(replay, *piece);
    }
    *position += piece->size;
    return (ssize_t)piece->size;
}
