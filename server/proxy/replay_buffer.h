/* A request's body on its way upstream. The start of it is kept, so that a short one can be sent
 * again. Each attempt reads from a position of its own, and only one at a time beyond what is kept.
 */
#pragma once

#include "sched/buffer.h"
#include "server/request/exchange.h"

enum { REPLAY_LIMIT = 64 << 10 };

struct replay_buffer {
    struct exchange *exchange;
    struct buffer *kept;
    bool lost; /* some of the body was read and not kept */
};

#define REPLAY_BUFFER(variable, of) \
    AT_EXIT(replay_buffer_release) struct replay_buffer variable = {.exchange = (of)}

static inline void replay_buffer_release(struct replay_buffer *replay)
{
    buffer_give(&replay->kept);
}

/* Keeps what has arrived with the head, so that its faults are found before a server sees any of
 * the request. Does not park. */
MUST_CHECK int replay_buffer_gather(struct replay_buffer *replay);

/* As exchange_read_body. `*position` starts at 0, which is allowed until the body is lost. */
MUST_CHECK ssize_t replay_buffer_read(struct replay_buffer *replay, uint64_t *position,
                                      struct slice *piece);

static inline bool replay_buffer_is_whole(const struct replay_buffer *replay)
{
    return replay->exchange->channel->read_ended && !replay->lost;
}
