/* The keys that divide a route's requests among upstreams, or copy them to one. */
#pragma once

#include "config/route/variable.h"

struct share_config {
    struct section section;
    const char *upstream;
    size_t upstream_index;
    uint64_t weight;
};

struct sticky_config {
    struct section section;
    struct text_template by; /* has no parts unless the split is sticky */
};

struct mirror_config {
    struct section section;
    const char *upstream; /* NULL if the route has no mirror */
    size_t upstream_index;
    double share; /* from 0 to 1 */
    uint64_t max_body, max_in_flight, timeout_ns;
};

extern const struct schema share_schema, sticky_schema, mirror_schema;

struct decoder;
struct route_config;
void split_check_route(struct decoder *decoder, struct route_config *route);
