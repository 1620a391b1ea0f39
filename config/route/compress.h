/* The settings of a route's compression. */
#pragma once

#include "config/route/variable.h"

struct decoder;
struct route_config;

struct compress_config {
    struct section section;
    bool enabled;
};

extern const struct schema compress_schema;

/* The rules that span the route's keys. */
void compress_check_route(struct decoder *decoder, struct route_config *route);
