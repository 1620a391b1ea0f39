/* Where a route sends its clients instead of answering. */
#pragma once

#include "config/route/match.h"

/* What is left at zero stays as it was in the request. `to` has been spread over the rest. */
struct redirect_config {
    struct section section;
    const char *to;
    enum scheme scheme;
    const char *host; /* an IPv6 address has no brackets */
    uint64_t port;
    const char *target; /* a path, and perhaps a query and a fragment */
    bool keep_query;
    uint64_t status;
};

extern const struct schema redirect_schema;

struct decoder;
struct route_config;

/* The rules that span the route's keys. */
void redirect_check_route(struct decoder *decoder, struct route_config *route);
