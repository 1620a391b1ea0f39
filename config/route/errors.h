/* How a route words the errors that weft makes. */
#pragma once

#include "config/route/variable.h"
#include "config/value/status_range.h"

struct error_page_config {
    struct section section;
    struct status_range statuses; /* within 400 to 599 */
    const char *path;
};

struct errors_config {
    struct section section;
    /* Of two that share a status, one lies within the other. */
    ARRAY_OF(struct error_page_config) pages;
    bool details;
};

extern const struct schema errors_schema;
