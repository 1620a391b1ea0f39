/* The headers that a route writes, and what it changes in those that pass through it. */
#pragma once

#include "config/route/variable.h"

/* Never one that frames the message. The value's own text is safe to write into a head. */
struct header_rule {
    struct section section;
    const char *name;
    struct text_template value;
};

/* They apply in this order. Host is only ever in a request's `set`. */
struct header_rules {
    struct section section;
    ARRAY_OF(const char *) remove;
    ARRAY_OF(struct header_rule) set, add;
};

struct route_headers {
    struct section section;
    struct header_rules request, response;
};

extern const struct schema header_rule_schema, route_headers_schema;
