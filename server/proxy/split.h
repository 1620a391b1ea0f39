/* Choosing among the weighted upstreams of a route. */
#pragma once

#include "server/request/exchange.h"
#include "server/upstream/upstream.h"

/* The index of a share of the route's split. An upstream with no server in use is chosen only if
 * all are so. `upstreams` are all that the configuration has. Does not park. */
size_t split_choose(struct upstream *const *upstreams, struct exchange *exchange);
