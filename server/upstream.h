/* A group of servers that requests are proxied to, with their pools and metrics. */
#pragma once

#include "config/server.h"
#include "http/client.h"
#include "metrics/metric.h"

enum stage { STAGE_CONNECT, STAGE_TLS_HANDSHAKE, STAGE_UPSTREAM_WAIT, STAGE_TRANSFER, STAGE_COUNT };

struct upstream_server {
    const struct url *url;
    struct location_text name;
    struct http_endpoint endpoint;
    struct http_pool *pool;
    struct metric *attempts;
};

struct upstream {
    const struct upstream_config *config;
    struct tls_context *tls;
    struct upstream_server *servers;
    struct turn *turns; /* for each worker */
    struct metric *stages[STAGE_COUNT];
};

/* Reads its files. `config` must outlive the upstream. Free it also after a mistake. */
void upstream_prepare(struct upstream *upstream, const struct upstream_config *config,
                      struct mistakes *mistakes);
void upstream_free(struct upstream *upstream);

/* The rest is for fibers. Starting looks up names, and blocks the worker while it does. */
void upstream_start(struct upstream *upstream, const struct dns_config *dns,
                    struct supervisor *upkeep);
void upstream_stop(struct upstream *upstream);

/* The server for a request's first attempt, or the one to try after `failed`. */
struct upstream_server *upstream_pick(struct upstream *upstream,
                                      const struct upstream_server *failed);

/* Closes the calling worker's connections that have been idle for too long. */
void upstream_expire_idle(struct upstream *upstream);
