/* A group of servers that requests are proxied to. Each address of a name is a server of its own.
 */
#pragma once

#include "config/server/server.h"
#include "server/core/component.h"
#include "server/upstream/balancer.h"
#include "server/upstream/discovery.h"

enum upstream_stage {
    STAGE_DNS,
    STAGE_CONNECT,
    STAGE_TLS_HANDSHAKE,
    STAGE_UPSTREAM_WAIT,
    STAGE_TRANSFER,
    STAGE_COUNT,
};

enum upstream_counter {
    UPSTREAM_RETRIES,
    UPSTREAM_HEDGES,
    UPSTREAM_HEDGE_WINS,
    UPSTREAM_OVER_BUDGET,
    UPSTREAM_COUNTER_COUNT
};

struct upstream {
    struct component component;
    struct server_config *source; /* a reference, which keeps `config` alive */
    const struct upstream_config *config;
    struct tls_context *tls;
    struct upstream *predecessor; /* the upstream that it replaces; NULL once loaded */
    struct carry_over carry_over; /* what the predecessor knew of its servers */
    struct server_set server_set;
    struct balancer balancer;
    struct concurrency_limit *concurrency; /* NULL if its concurrency has no limit */
    struct retry_budget *budget;
    struct metric *stages[STAGE_COUNT], *counters[UPSTREAM_COUNTER_COUNT];
    struct discovery discovery;
    struct cleanup stop;
};

/* Both read files, and need no runtime. upstream_prepare returns a component even if it has added
 * errors to `diagnostics`. Look-ups, health checks and shared connections run under that
 * component. */
uint64_t upstream_digest(const struct upstream_config *config, const struct dns_config *dns);
struct upstream *upstream_prepare(struct server_config *source,
                                  const struct upstream_config *config,
                                  struct diagnostics *diagnostics);

/* Leases a server for one attempt: not one that `context` avoids, if there is another. Parks only
 * while there is no server, and a first look-up or a first health check is under way. Returns 0,
 * -ERROR_DNS, -EHOSTDOWN if every server is unhealthy or draining, or what cut the wait short. */
MUST_CHECK int upstream_pick(struct upstream *upstream, const struct balance_context *context,
                             uint64_t until_ns, struct upstream_server **server);

/* The same for the server with that handle. NULL if it is gone, out of use or avoided. */
struct upstream_server *upstream_pick_by_handle(struct upstream *upstream,
                                                const struct balance_context *context,
                                                const struct server_handle *handle);

/* http_call_open on the pool of a leased server. If descriptors have run out, it closes idle
 * connections to other servers and tries again. */
MUST_CHECK int upstream_open_call(struct upstream_server *server, struct http_call *call,
                                  const struct http_call_options *options);

/* Ends the lease. From any worker; does not park. */
void upstream_release(struct upstream *upstream, struct upstream_server *server,
                      enum server_outcome outcome);

size_t upstream_count_servers(struct upstream *upstream);

/* Whether it has a server that is healthy and not draining, or has yet to look its names up. */
bool upstream_can_serve(struct upstream *upstream);
