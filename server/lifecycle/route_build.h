/* From a route's settings to its filters and its handler. */
#pragma once

#include "server/request/route_builder.h"

/* Fills in `builder->route`. */
void route_build(struct route_builder *builder);
