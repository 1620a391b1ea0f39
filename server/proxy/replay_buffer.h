/* A request's body on its way upstream. The start of it is kept, so that a short one can be sent
 * again; or all of it, if it is buffered. Each attempt has a reader of its own, and only one at a
 * time reads beyond what is kept. */
#pragma once

#include "server/proxy/mirror.h"
#include "server/proxy/spool.h"
#include "server/request/exchange.h"

enum { REPLAY_LIMIT = 64 << 10 };

struct replay_buffer {
    struct exchange *exchange;
    struct spool *spool; /* the whole body, if it is buffered; otherwise NULL */
    struct buffer *kept;
    struct mirror_copy *copy; /* NULL unless the request is mirrored */
    size_t limit;             /* of what is kept */
    bool lost;                /* some of the body was read and not kept */
};

#define REPLAY_BUFFER(variable, of, most) \
    AT_EXIT(replay_buffer_release)        \
    struct replay_buffer variable = {.exchange = (of), .limit = (most)}

static inline void replay_buffer_release(struct replay_buffer *replay)
{
    buffer_give(&replay->kept);
}

/* Every read from the client passes its result through this, for the mirror. Returns `size`. */
static inline ssize_t replay_buffer_tee(struct replay_buffer *replay, ssize_t size,
                                        const struct slice *piece)
{
    if (UNLIKELY(replay->copy) && size >= 0)
        mirror_add_body(replay->copy, replay->exchange, size > 0 ? *piece : SLICE(""));
    return size;
}

/* Keeps what has arrived with the head, so that its faults are found before a server sees any of
 * the request. Does not park. */
MUST_CHECK int replay_buffer_gather(struct replay_buffer *replay);

/* As exchange_read_body. A new reader is allowed until the body is lost. */
MUST_CHECK ssize_t replay_buffer_read(struct replay_buffer *replay, struct spool_reader *reader,
                                      struct slice *piece);

/* Whether the rest of the body may pass unseen: it is too long to keep, and nobody copies it. */
bool replay_buffer_may_splice(const struct replay_buffer *replay,
                              const struct spool_reader *reader);

/* As exchange_splice_body. Its first byte loses the body. */
MUST_CHECK ssize_t replay_buffer_splice(struct replay_buffer *replay, struct h1_splice *splice);

static inline bool replay_buffer_is_whole(const struct replay_buffer *replay)
{
    return replay->exchange->channel->read_ended && !replay->lost;
}

/* Whether all of the body is in memory, and so in `body`. */
static inline bool replay_buffer_in_memory(const struct replay_buffer *replay, struct slice *body)
{
    const struct spool *spool = replay->spool;
    *body = spool ? (struct slice){spool->memory, spool->memory_size} : buffer_slice(replay->kept);
    return spool ? spool->file_size == 0 : replay_buffer_is_whole(replay);
}
