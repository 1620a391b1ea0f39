/* The settings of a route's cross-origin resource sharing. */
#pragma once

#include "config/route/variable.h"

struct decoder;
struct route_config;

struct cors_config {
    struct section section;
    bool enabled;
};

extern const struct schema cors_schema;

/* The rules that span the route's keys. */
void cors_check_route(struct decoder *decoder, struct route_config *route);
