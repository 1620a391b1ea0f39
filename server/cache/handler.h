/* The handler that puts the cache before a route's upstream. It runs after the route's filters, so
 * a hit passes the same access checks as a miss. */
#pragma once

#include "server/request/handler.h"

/* For a route with no `cache`, this is the proxy's own handler. */
const struct handler *cached_proxy_handler(struct route_builder *builder);
