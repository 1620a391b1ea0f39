/* How the `prefix` or `path` that a request has matched divides its target. */
#pragma once

#include "server/request/exchange.h"

struct matched_prefix {
    size_t index;       /* among the route's prefixes, of the longest that matches */
    struct slice rest;  /* of the path, as it came; empty if the route has no prefix */
    struct slice query; /* with its "?"; empty for none */
};

/* For the original request. Returns 0 or -ENOMEM. */
MUST_CHECK int matched_prefix_find(struct exchange *exchange, struct matched_prefix *prefix);
