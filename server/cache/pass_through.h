/* Requests that go to the upstream as on a route with no cache: on the client's own strand, with
 * their bodies, upgrades and splicing. */
#pragma once

#include "server/cache/request.h"

enum pass_kind {
    PASS_BYPASSING,    /* the store was not asked */
    PASS_INVALIDATING, /* nor here, and a success removes what it has made wrong (RFC 9111 4.4) */
    PASS_MISSING,      /* the store has nothing for it */
    PASS_PROBING,      /* nor here, as the last answer could not be stored; this one might */
};

/* Parks until the request is answered. */
MUST_CHECK int cache_pass_through(struct cache_request *request, enum pass_kind kind);
