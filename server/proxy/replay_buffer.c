#include "server/proxy/replay_buffer.h"

int replay_buffer_gather(struct replay_buffer *replay)
{
    for (struct slice piece;
         !replay_buffer_is_whole(replay) && buffer_size(replay->kept) < REPLAY_LIMIT;) {
        ssize_t size =
            replay_buffer_tee(replay, exchange_poll_body(replay->exchange, &piece), &piece);
        if (size <= 0)
            return size == -ETIME ? 0 : (int)size;
        TRY(buffer_append(&replay->kept, piece));
    }
    return 0;
}

static void keep(struct replay_buffer *replay, struct slice piece)
{
    if (replay->lost || buffer_size(replay->kept) + piece.size > REPLAY_LIMIT ||
        buffer_append(&replay->kept, piece) < 0) {
        replay->lost = true;
        buffer_give(&replay->kept);
    }
}

static ssize_t read_spool(struct replay_buffer *replay, struct spool_reader *reader,
                          struct slice *piece)
{
    ssize_t size = spool_read(replay->spool, reader);
    *piece = buffer_slice(reader->buffer);
    if (size >= 0)
        return size;
    TRY(scope_check());
    return exchange_fail(replay->exchange, FAILURE_INTERNAL, error_text((int)size));
}

ssize_t replay_buffer_read(struct replay_buffer *replay, struct spool_reader *reader,
                           struct slice *piece)
{
    if (replay->spool)
        return read_spool(replay, reader, piece);
    *piece = slice_after(buffer_slice(replay->kept), reader->position);
    if (piece->size == 0) {
        ssize_t size =
            replay_buffer_tee(replay, exchange_read_body(replay->exchange, piece), piece);
        if (size <= 0)
            return size;
        keep(replay, *piece);
    }
    reader->position += piece->size;
    return (ssize_t)piece->size;
}
