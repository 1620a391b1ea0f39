/* The resolver's settings. */
#pragma once

#include "config/section.h"
#include "config/value.h"

struct dns_config {
    struct section section;
};

extern const struct schema dns_schema;
