/* The settings of a listener that relays TCP: which upstream gets a connection. */
#pragma once

#include "config/value/value.h"
#include "config/yaml/section.h"

struct tcp_name_config {
    struct section section;
    const char *name; /* as a route's host */
    const char *upstream;
    size_t upstream_index;
};

struct tcp_config {
    struct section section;
    bool enabled;
    ARRAY_OF(struct tcp_name_config) names; /* sorted */
    const char *default_upstream;           /* NULL for none */
    size_t default_index;
};

extern const struct schema tcp_schema;

/* The entry for a server name, which is in lower case and has no trailing dot: the name itself, or
 * else the longest wildcard that covers it. NULL if there is none. */
const struct tcp_name_config *tcp_config_find_name(const struct tcp_config *tcp, struct slice name);
