/* The pages that a route shows in place of weft's own error texts. */
#pragma once

#include "server/request/route_builder.h"

/* NULL for a route that has none. */
const struct error_pages *error_pages_build(struct route_builder *builder);
