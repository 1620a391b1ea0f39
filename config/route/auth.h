/* The settings of a route's authentication. */
#pragma once

#include "config/route/url_template.h"

struct decoder;
struct route_config;

struct basic_auth_config {
    struct section section;
    const char *file; /* NULL if there is none */
    const char *realm;
};

struct key_source {
    const char *text; /* the URL as it was written, or a path; NULL if there is none */
    bool is_url;
    struct url url;
};

struct jwt_config {
    struct section section;
    struct key_source keys;
    const char *issuer; /* NULL for any */
    ARRAY_OF(const char *) audiences;
    uint64_t leeway_ns, refresh_ns;
    const char *ca; /* NULL for the system's authorities */
};

struct on_401_config {
    struct section section;
    struct url_template redirect;
};

struct forward_auth_config {
    struct section section;
    const char *upstream;  /* NULL if there is none */
    size_t upstream_index; /* of `upstream` */
    const char *path;
    const char *host; /* NULL for the client's */
    ARRAY_OF(const char *) copy;
    struct on_401_config on_401;
    uint64_t timeout_ns;
};

struct auth_config {
    struct section section;
    bool is_off;
    struct basic_auth_config basic;
    struct jwt_config jwt;
    struct forward_auth_config forward;
};

extern const struct schema auth_schema;

/* The rules that span the route's keys. */
void auth_check_route(struct decoder *decoder, struct route_config *route);
