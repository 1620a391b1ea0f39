/* A c-ares channel that is driven by one fiber. Each look-up has its own: so it gets a new source
 * port, sees resolv.conf as it is now, and can be cancelled alone. */
#pragma once

#include "config/server/dns.h"

/* c-ares 1.18 lacks the replacements for the deprecated calls that are used here. */
#define CARES_NO_DEPRECATED
#include <sys/select.h>

#include <ares.h>

/* Returns a c-ares status. On success the caller ends with ares_destroy. */
MUST_CHECK int dns_channel_open(ares_channel *channel, const struct dns_config *config);

/* Parks until a socket is ready or a query is due, and lets c-ares act on that, which runs the
 * queries' callbacks. Returns 0, or what cut the wait short. */
MUST_CHECK int dns_channel_turn(ares_channel channel, uint64_t until_ns);
