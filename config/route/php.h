/* The settings of a route that runs a PHP application. */
#pragma once

#include "config/route/variable.h"

struct decoder;
struct route_config;

struct php_config {
    struct section section;
    const char *upstream;
    const char *root;
};

extern const struct schema php_schema;

/* The rules that span the route's keys. */
void php_check_route(struct decoder *decoder, struct route_config *route);
