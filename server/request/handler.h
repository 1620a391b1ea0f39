/* What answers a route's requests. A route has one, which all workers share. */
#pragma once

#include "server/request/exchange.h"
#include "server/request/route_builder.h"

/* The first member of each handler's own struct. */
struct handler {
    /* In the request's scope, after the filters; may park. It answers through exchange_write_head
     * and the calls after it, or returns a negative code. */
    int (*serve)(const struct handler *handler, struct exchange *exchange);
};

/* For a handler that wraps another, as the cache does. It sets the exchange's `hooks`, and clears
 * them before it returns. Any hook may be NULL. */
struct handler_hooks {
    /* Sees the final head before the filters do. It may park, and may push a writer. */
    int (*on_response)(struct handler_hooks *hooks, struct http_head *response);
    /* The body is about to be compressed. True if the handler will instead write a copy that is
     * compressed already, of `*length` bytes. */
    bool (*use_compressed)(struct handler_hooks *hooks, enum compression coding, uint64_t *length);
    /* The writer that compresses has been pushed, so one that is pushed now gets its output. */
    int (*on_compressing)(struct handler_hooks *hooks, enum compression coding);
};
