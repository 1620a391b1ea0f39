/* A server's channel with no connection behind it: it gives the request's body from memory, and
 * keeps what is written to it. */
#pragma once

#include "base/text.h"
#include "http/channel.h"

struct memory_channel {
    struct http_channel channel;
    struct slice body; /* what is left of the request's */
    bool answers_head;
    /* As HTTP/1 would have it, but with bare line feeds, no framing and no Date. Each piece of the
     * body is followed by "|", and the end of the message by "." and any trailers. */
    struct text written;
};

void memory_channel_init(struct memory_channel *memory, const struct http_head *request,
                         struct slice body, struct arena *arena);
