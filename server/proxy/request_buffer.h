/* Receiving the whole of a request's body before any server hears of the request. */
#pragma once

#include "server/proxy/replay_buffer.h"

/* Parks until the body is in `spool`, and makes `exchange->request` describe it. A body of more
 * than `limit` bytes, or one that finds no room, fails the exchange. */
MUST_CHECK int request_buffer_fill(struct spool *spool, struct replay_buffer *body, uint64_t limit);
