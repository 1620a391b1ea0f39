/* The tenant that a request counts against in an upstream with `queue.fair`. */
#pragma once

#include "config/route/resilience.h"
#include "server/request/exchange.h"

/* Gives a hash of the tenant's key under a secret of this process, so that clients cannot choose
 * collisions; or 0 if `fair` is off. Requests with no key are one tenant. Returns 0 or -ENOMEM. */
MUST_CHECK int tenant_read(const struct fair_config *fair, struct exchange *exchange,
                           uint64_t *tenant);
