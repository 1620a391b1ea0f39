/* The pages that a route shows in place of weft's own error texts. */
#pragma once

#include "server/request/route_builder.h"

struct error_page {
    struct slice content_type, body;
};

/* NULL for a route that has none. */
const struct error_pages *error_pages_build(struct route_builder *builder);

/* The page of the narrowest range that has the status, or NULL. `pages` may be NULL. */
const struct error_page *error_pages_find(const struct error_pages *pages, unsigned status);
