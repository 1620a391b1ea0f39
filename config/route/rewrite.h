/* The keys by which a route changes a request's path. */
#pragma once

#include "config/route/variable.h"

struct decoder;
struct route_config;

extern const struct value_type value_replacement; /* const char * */
extern const struct value_type value_rewrite;     /* struct text_template */

/* The rules that span the route's keys. */
void rewrite_check_route(struct decoder *decoder, struct route_config *route);
