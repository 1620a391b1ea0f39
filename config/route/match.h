/* The conditions under which a route takes a request. */
#pragma once

#include "config/value/value.h"
#include "config/yaml/section.h"

struct header_condition {
    struct section section;
    const char *name;
    const char *equals; /* at most one of these two */
    const struct regex *regex;
    bool present;
};

enum scheme { SCHEME_ANY, SCHEME_HTTP, SCHEME_HTTPS };

extern const struct value_type value_scheme; /* enum scheme, never SCHEME_ANY */

struct match_config {
    struct section section;
    /* In lower case, with no port, brackets or trailing dot. The first label may be "*". */
    ARRAY_OF(const char *) hosts;
    const char *path, *prefix; /* at most one; in the normal form of base/strings/url_path.h */
    const struct regex *regex;
    ARRAY_OF(const char *) methods;
    ARRAY_OF(struct header_condition) headers;
    enum scheme scheme;
    const char *listener;
    size_t listener_index; /* if there is a `listener` */
};

extern const struct schema match_schema;
