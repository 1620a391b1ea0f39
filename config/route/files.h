/* The settings of a route that serves files. */
#pragma once

#include "config/route/variable.h"

struct decoder;
struct route_config;

struct files_config {
    struct section section;
    const char *root;
    ARRAY_OF(const char *) index; /* index.html unless it is GIVEN */
    const char *fallback;         /* a path in normal form, or NULL */
    bool listing;
    bool precompressed;
};

extern const struct schema files_schema;

/* The rules that span the route's keys. */
void files_check_route(struct decoder *decoder, struct route_config *route);
