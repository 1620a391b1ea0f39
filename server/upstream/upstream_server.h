/* One server of an upstream: an address in its settings, or one of the addresses of a name. */
#pragma once

#include "config/server/upstream.h"
#include "http/client/client.h"
#include "metrics/metric.h"
#include "server/upstream/server_handle.h"
#include "server/upstream/server_health.h"

struct upstream_server {
    const struct upstream_config *upstream;
    const struct upstream_server_config *config;
    const struct url *url;
    struct location_text name;
    struct http_endpoint endpoint;
    struct http_pool *pool;
    const atomic_bool *retired; /* its upstream serves only the requests that it has left */
    struct server_handle *handle;
    struct link among_handle;
    struct observed_gauge up, draining, in_flight;
    struct metric *attempts, *ejections;
    struct metric *checks;      /* NULL if it has none */
    _Atomic uint64_t passed_ns; /* when its last passed check began */
    struct server_health health;

    /* What keeps it alive; see server_set.h. */
    struct link link;
    atomic_uint snapshots;
    struct worker_leases {
        CACHE_ALIGNED atomic_long count; /* taken on this worker, less those released on it */
        long elsewhere;                  /* this worker's last sum of the others' counts */
        uint64_t recount_ns;
    } leases[];
};

/* For a fiber. `address` is what the URL's name resolved to, or NULL if it has no name. The caller
 * gives the endpoint its supervisor, which must have ended before the server is destroyed. */
struct upstream_server *upstream_server_create(const struct upstream_config *upstream,
                                               const struct upstream_server_config *config,
                                               struct tls_context *tls, const atomic_bool *retired,
                                               const struct address *address);
void upstream_server_destroy(struct upstream_server *server);

/* A lease keeps the server alive for one attempt. The server must be in the calling worker's
 * snapshot. Any worker may release the lease. */
void upstream_server_lease(struct upstream_server *server);
void upstream_server_release(struct upstream_server *server);

/* Its leases on all workers, which may be a moment out of date. */
long upstream_server_count_leases(const struct upstream_server *server);

/* Its leases and tunnels, for a worker that is choosing a server. The other workers' leases may be
 * up to 16 µs old for each of those workers. */
long upstream_server_count_requests(struct upstream_server *server);

/* Whether no request uses the server, and none can come to. From any worker. */
bool upstream_server_is_abandoned(const struct upstream_server *server);
