/* The settings of a route's rate limit. */
#pragma once

#include "config/route/variable.h"

#include <stdint.h>

struct rate {
    uint64_t interval_ns; /* between two requests; 0 for no limit */
    uint64_t per_period;  /* requests in the period that was named, rounded up */
};

enum rate_subject { RATE_BY_CLIENT, RATE_BY_ROUTE };

struct rate_key {
    enum rate_subject subject; /* for requests with no value for the text or the header */
    struct text_template text; /* with no parts if there is none */
};

struct rate_header_config {
    struct section section;
    const char *name;
};

struct rate_limit_config {
    struct section section;
    struct rate rate;
    uint64_t burst; /* at least 1; so many intervals are at most a century */
    struct rate_key by;
    struct rate_header_config header;
    struct variable key; /* that header, if there is one */
};

extern const struct schema rate_limit_schema;
