/* A TCP client's connection to a server of its upstream. Once open, it refers to no configuration,
 * so it can outlast any number of reloads. */
#pragma once

#include "http/client/endpoint.h"
#include "server/overload/concurrency_limit.h"
#include "server/request/exchange.h"
#include "server/tcp/tcp_site.h"

/* The caller supplies the storage. */
struct tcp_backend {
    struct http_connection connection;
    struct server_handle *handle; /* counts it as load on its server */
    struct kept_place place;      /* under the upstream's limit */
};

/* Waits for a place under the upstream's concurrency limit, and then tries each server at most
 * once. It parks, and the caller must hold the route's site meanwhile. A failure is noted in the
 * exchange, unless it is a cancel, and leaves nothing to close. */
MUST_CHECK int tcp_backend_open(struct tcp_backend *backend, struct exchange *exchange,
                                struct tcp_route *route, uint64_t connect_ns);

/* May park, as stream_close does. */
void tcp_backend_close(struct tcp_backend *backend, enum stream_ending ending);
