/* The filters that decide who may use a route. Each gives NULL for a route that does not ask for
 * it. */
#pragma once

#include "server/request/filter.h"

const struct filter *ip_access_filter(struct route_builder *builder);
const struct filter *basic_auth_filter(struct route_builder *builder);
const struct filter *jwt_filter(struct route_builder *builder);
const struct filter *forward_auth_filter(struct route_builder *builder);
