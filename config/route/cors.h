/* The settings of a route's cross-origin resource sharing. */
#pragma once

#include "config/route/variable.h"

struct decoder;
struct route_config;

/* An origin as a browser writes it, or a pattern with labels of a host between its two parts. */
struct origin_pattern {
    struct slice start, end; /* `end` is empty for an exact origin */
};

typedef ARRAY_OF(const char *) cors_names;

struct cors_config {
    struct section section;
    bool enabled;
    bool allows_any_origin; /* never with `credentials` */
    ARRAY_OF(struct origin_pattern) origins;
    bool credentials;
    cors_names methods, headers, expose_headers; /* tokens; in the first two, * is any */
    uint64_t max_age_ns;
};

extern const struct schema cors_schema;

/* The rules that span the route's keys. */
void cors_check_route(struct decoder *decoder, struct route_config *route);
