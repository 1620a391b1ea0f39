/* The conditions under which a route takes a request. */
#pragma once

#include "base/ip_set.h"
#include "config/value/value.h"
#include "config/yaml/section.h"

/* On a header, a query parameter or a cookie. */
struct named_condition {
    struct section section;
    const char *name;
    const char *equals; /* at most one of these two */
    const struct regex *regex;
    bool present;
};

struct named_conditions {
    struct named_condition *items;
    size_t count;
};

enum scheme { SCHEME_ANY, SCHEME_HTTP, SCHEME_HTTPS };

extern const struct value_type value_scheme; /* enum scheme, never SCHEME_ANY */

extern const struct value_type value_host_pattern; /* const char *, as an item of `hosts` */

struct match_config {
    struct section section;
    /* In lower case, with no port, brackets or trailing dot. The first label may be "*". */
    ARRAY_OF(const char *) hosts;
    /* At most one has items. Sorted, and in the normal form of base/strings/url_path.h. */
    ARRAY_OF(const char *) paths, prefixes;
    const struct regex *regex;
    ARRAY_OF(const char *) methods;
    struct named_conditions headers, parameters, cookies;
    ARRAY_OF(struct ip_range) clients;
    struct ip_set client_set; /* the same, for look-ups */
    enum scheme scheme;
    const char *listener;
    size_t listener_index; /* if there is a `listener` */
};

extern const struct schema match_schema;

/* These take a path in normal form. The first gives the index of the longest prefix that covers the
 * path, or -ENOENT. */
long match_find_prefix(const struct match_config *match, struct slice path);
bool match_has_path(const struct match_config *match, struct slice path);
