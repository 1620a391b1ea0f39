/* The resolver's settings. */
#pragma once

#include "config/value/value.h"
#include "config/yaml/section.h"

struct dns_config {
    struct section section;
    ARRAY_OF(struct location) servers; /* IP addresses; unless GIVEN, those of `resolv_conf` */
    const char *resolv_conf;
    const char *hosts_file;
    uint64_t hosts_ttl_ns;
    uint64_t timeout_ns;
    uint64_t attempts;
    uint64_t min_ttl_ns, max_ttl_ns;
};

extern const struct schema dns_schema;

extern const struct value_type value_period; /* uint64_t nanoseconds, from 10ms to 24h */
