/* The settings of the cache: of a route's use of it, and of the store that all routes share. */
#pragma once

#include "config/route/variable.h"

struct cache_config {
    struct section section;
    bool enabled;               /* only ever on a route with an upstream */
    uint64_t ttl_ns;            /* for responses that state no freshness; 0 for none */
    uint64_t stale_if_error_ns; /* for responses with no such directive; 0 for none */
    /* Stands for the target in the key, beside the scheme and the host. With no parts if there is
     * none. */
    struct text_template key;
    ARRAY_OF(struct text_template) bypass; /* each has variables, and no text */
};

struct cache_store_config {
    struct section section;
    uint64_t size;
    uint64_t max_object; /* above 0 */
    bool is_used;        /* by any route */
};

extern const struct schema cache_schema, cache_store_schema;

struct decoder;
struct route_config;
void cache_check_route(struct decoder *decoder, struct route_config *route);
