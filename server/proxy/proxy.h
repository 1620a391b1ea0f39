/* The handler that passes a request to an upstream, and relays the response. */
#pragma once

#include "server/request/handler.h"

const struct handler *proxy_handler(struct route_builder *builder);

/* The rest is for a handler that wraps that one, and has to know beforehand where a request goes.
 */
struct proxy_choice {
    size_t share;          /* of the route's split; else 0 */
    struct slice hash_key; /* its data is NULL until it has been read */
    uint64_t tenant;       /* read with it */
};

/* See split.h. */
struct proxy_choice proxy_choose(const struct handler *handler, struct exchange *exchange);

/* For a request that will be sent without its client. Returns 0 or -ENOMEM. */
MUST_CHECK int proxy_read_hash_key(const struct handler *handler, struct exchange *exchange,
                                   struct proxy_choice *choice);

MUST_CHECK int proxy_serve(const struct handler *handler, struct exchange *exchange,
                           struct proxy_choice choice);
