/* A listener's settings. */
#pragma once

#include "config/server/tcp.h"
#include "config/server/tls.h"

struct listener_timeouts {
    struct section section;
    uint64_t proxy_protocol_ns, handshake_ns, head_ns, keepalive_ns;
    uint64_t connect_ns, idle_ns; /* for TCP */
};

enum listener_protocol { LISTENER_AUTO, LISTENER_HTTP1, LISTENER_H2 };

struct listener_config {
    struct section section;
    const char *name; /* unique, never NULL */
    struct location address;
    struct listener_tls_config tls;
    enum listener_protocol protocol;
    bool http3;
    struct tcp_config tcp;
    unsigned mode; /* of a Unix socket; 0 leaves it to the umask */
    bool proxy_protocol;
    bool half_close;
    uint64_t max_connections; /* 0 for no limit */
    struct listener_timeouts timeouts;
};

#define VALUE_MAX_CONNECTIONS VALUE_COUNT(1, 1000000000)
