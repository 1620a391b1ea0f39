/* A group of servers that requests are proxied to. Each address of a name is a server of its own.
 */
#pragma once

#include "config/server/server.h"
#include "sched/semaphore.h"
#include "server/core/component.h"
#include "server/upstream/balance_context.h"
#include "server/upstream/carry_over.h"
#include "server/upstream/outlier.h"
#include "server/upstream/server_set.h"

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
    struct server_config *source; /* its share of what the next two point into */
    const struct upstream_config *config;
    const struct dns_config *dns;
    struct tls_context *tls;
    struct upstream *predecessor; /* that it replaces, until it is loaded; or NULL */
    struct carry_over carry_over; /* from that, for the servers that look-ups find */
    atomic_bool has_tried_names;  /* each has been looked up once */
    struct server_set server_set;
    struct outlier_probe probe;
    struct concurrency_limit *concurrency; /* NULL if its concurrency has no limit */
    struct retry_budget *budget;
    struct metric *stages[STAGE_COUNT], *counters[UPSTREAM_COUNTER_COUNT];
    struct semaphore first_answer; /* gets its one permit when waiting for names is over */
    atomic_bool answered;          /* somebody has had that permit */
    struct cleanup stop;
};

/* Both read files, and need no runtime. The result is a component also after a mistake. Its
 * look-ups, health checks and shared connections are its work. */
uint64_t upstream_digest(const struct upstream_config *config, const struct dns_config *dns);
struct upstream *upstream_prepare(struct server_config *source,
                                  const struct upstream_config *config,
                                  struct diagnostics *diagnostics);

/* Leases a server for one attempt: not one that `context` avoids, if there is another. Parks only
 * while there is no server and a first look-up is under way. Returns 0, -ERROR_DNS, -EHOSTDOWN if
 * every server fails its health checks, or what cut the wait short. */
MUST_CHECK int upstream_pick(struct upstream *upstream, const struct balance_context *context,
                             uint64_t until_ns, struct upstream_server **server);

/* The same for the server with that handle. NULL if it is gone, unhealthy or avoided. */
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
