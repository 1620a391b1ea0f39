/* The settings of a route's authentication. */
#pragma once

#include "config/route/variable.h"

struct decoder;
struct route_config;

struct basic_auth_config {
    struct section section;
    const char *file; /* NULL if there is none */
    const char *realm;
};

struct forward_auth_config {
    struct section section;
    const char *upstream;  /* NULL if there is none */
    size_t upstream_index; /* of `upstream` */
};

struct auth_config {
    struct section section;
    bool is_off;
    struct basic_auth_config basic;
    struct forward_auth_config forward;
};

extern const struct schema auth_schema;

/* The rules that span the route's keys. */
void auth_check_route(struct decoder *decoder, struct route_config *route);
