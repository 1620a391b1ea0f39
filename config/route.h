/* A route's settings. */
#pragma once

#include "config/header.h"

struct match_config {
    struct section section;
    const char *host;   /* in lower case, with no port, brackets or trailing dot */
    const char *prefix; /* starts with a slash */
    const char *listener;
    size_t listener_index; /* if there is a `listener` */
};

struct respond_config {
    struct section section;
    uint64_t status;  /* 200 to 599 */
    const char *body; /* never NULL; empty if the status allows none */
    ARRAY_OF(struct header_config) headers;
};

struct origin_config {
    struct section section;
    uint64_t capacity; /* 0 for no limit */
};

struct route_timeouts {
    struct section section;
    uint64_t connect_ns, response_ns, idle_ns, tunnel_ns;
};

enum route_action { ROUTE_PROXY, ROUTE_RESPOND, ROUTE_ORIGIN };

struct route_config {
    struct section section;
    const char *name; /* unique, never NULL */
    struct match_config match;
    enum route_action action; /* says which of the next members count */
    const char *proxy;
    size_t upstream_index; /* of `proxy` */
    struct respond_config respond;
    struct origin_config origin;
    struct route_headers headers;
    uint64_t deadline_ns;
    struct route_timeouts timeouts;
};
