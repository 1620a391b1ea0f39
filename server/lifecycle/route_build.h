/* From a route's settings to its filters and its handler. */
#pragma once

#include "server/request/route_builder.h"

/* Fills in `builder->route`. */
void route_build(struct route_builder *builder);

enum filter_selection { FILTERS_ALL, FILTERS_FOR_DRY_RUN };

/* Gives `builder->route` only its filters. */
void route_build_filters(struct route_builder *builder, enum filter_selection selection);
