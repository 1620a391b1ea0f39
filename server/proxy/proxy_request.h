/* What the attempts of one proxied request share. It lives on the request's stack. */
#pragma once

#include "server/proxy/replay_buffer.h"
#include "server/upstream/upstream.h"

struct proxy_request {
    struct exchange *exchange;
    struct upstream *upstream;
    struct replay_buffer *body;
    struct balance_context *balancing;
    struct response_buffer *response; /* NULL if the route never buffers */
    uint64_t receiving_ns;            /* spent on buffering the body, before the first attempt */
    unsigned attempt_count;           /* hedges included */
    unsigned interim_attempt; /* the number of the one whose interim responses are relayed */
    bool has_continued;       /* the client was sent a 100 */
    uint64_t tenant;          /* for `queue.fair`; else 0 */
};
