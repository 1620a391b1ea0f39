/* Takes a request through those of its route's filters that need no network, file or state, and
 * describes what comes of it. */
#pragma once

#include "base/text.h"
#include "server/lifecycle/generation.h"
#include "server/request/exchange.h"

/* `exchange` has its arena, its client and its original request, and has been routed to the route
 * with that index. On a fiber. */
void route_dry_run(struct exchange *exchange, const struct generation *generation, size_t route,
                   struct text *report);
