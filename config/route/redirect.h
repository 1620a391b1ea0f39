/* Where a route sends its clients instead of answering. */
#pragma once

#include "config/route/url_template.h"

/* What is left at zero stays as it was in the request. `to` has been spread over the rest. */
struct redirect_config {
    struct section section;
    struct text_template to;
    struct url_template url; /* a fixed host has its port in `port` */
    uint64_t port;
    bool keep_query;
    uint64_t status;
};

extern const struct schema redirect_schema;

struct decoder;
struct route_config;

/* The rules that span the route's keys. */
void redirect_check_route(struct decoder *decoder, struct route_config *route);
