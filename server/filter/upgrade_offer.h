/* Which of the protocols that a client offers to switch to may reach the upstream. */
#pragma once

#include "config/route/route.h"
#include "http/message.h"

/* Leaves in `request->protocols` those that the route allows, and sets `request->upgrades` if there
 * are any. Returns 0 or -ENOMEM. */
MUST_CHECK int upgrade_offer_narrow(struct http_head *request, const struct route_config *route,
                                    struct arena *arena);
