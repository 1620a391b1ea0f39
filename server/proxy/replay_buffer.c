#include "server/proxy/replay_buffer.h"

static bool is_known_too_long(const struct replay_buffer *replay)
{
    const struct http_head *request = &replay->exchange->request;
    return request->has_length && request->length > replay->limit;
}

int replay_buffer_gather(struct replay_buffer *replay)
{
    const struct http_head *request = &replay->exchange->request;
    if (LIKELY(replay_buffer_is_whole(replay)) || is_known_too_long(replay))
        return 0;
    /* After a full read, the next may bring more than can be kept. */
    size_t limit = request->has_length ? request->length : BUFFER_SMALL / 2;
    for (struct slice piece;
         !replay_buffer_is_whole(replay) && buffer_size(replay->kept) <= limit;) {
        ssize_t size =
            replay_buffer_tee(replay, exchange_poll_body(replay->exchange, &piece), &piece);
        if (size <= 0)
            return size == -ETIME ? 0 : (int)size;
        /* Room for the next piece saves moving this one. */
        if (!buffer_reserve(&replay->kept, MIN(2 * piece.size, limit - buffer_size(replay->kept))))
            return -ENOMEM;
        TRY(buffer_append(&replay->kept, piece));
    }
    return 0;
}

static void lose(struct replay_buffer *replay)
{
    replay->lost = true;
    buffer_give(&replay->kept);
}

static void keep(struct replay_buffer *replay, struct slice piece)
{
    if (replay->lost || buffer_size(replay->kept) + piece.size > replay->limit ||
        buffer_append(&replay->kept, piece) < 0)
        lose(replay);
}

bool replay_buffer_may_splice(const struct replay_buffer *replay, const struct spool_reader *reader)
{
    return (replay->lost || is_known_too_long(replay)) && !replay->spool && !replay->copy &&
           reader->position >= buffer_size(replay->kept);
}

ssize_t replay_buffer_splice(struct replay_buffer *replay, struct h1_splice *splice)
{
    ssize_t size = exchange_splice_body(replay->exchange, splice);
    if (splice->splice.held > 0)
        lose(replay);
    return size;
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
