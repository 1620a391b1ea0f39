/* How a route words the errors that weft makes. */
#pragma once

#include "config/route/variable.h"

struct decoder;
struct route_config;

struct errors_config {
    struct section section;
    bool details;
};

extern const struct schema errors_schema;

/* The rules that span the route's keys. */
void errors_check_route(struct decoder *decoder, struct route_config *route);
