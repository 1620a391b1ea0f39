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
