/* A group of servers that requests are proxied to. Each address of a name is a server of its own.
 */
#pragma once

#include "config/server.h"
#include "sched/semaphore.h"
#include "server/ejection.h"
#include "server/pick.h"
#include "server/roster.h"

enum stage {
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
    const struct upstream_config *config;
    const struct dns_config *dns;
    struct tls_context *tls;
    struct roster roster;
    struct trial trial;
    struct gate *gate; /* NULL if its concurrency has no limit */
    struct budget *budget;
    struct metric *stages[STAGE_COUNT], *counters[UPSTREAM_COUNTER_COUNT];
    struct semaphore first_answer; /* gets its one permit when waiting for names is over */
    atomic_bool answered;          /* somebody has had that permit */
};

/* Reads its files. `config` must outlive the upstream. Free it also after a mistake. */
void upstream_prepare(struct upstream *upstream, const struct upstream_config *config,
                      struct mistakes *mistakes);
void upstream_free(struct upstream *upstream);

/* The rest is for fibers. Look-ups and health checks run under `upkeep`, which must outlast
 * every request and have ended before the upstream is stopped. */
void upstream_start(struct upstream *upstream, const struct dns_config *dns,
                    struct supervisor *upkeep);
void upstream_stop(struct upstream *upstream);

/* Leases a server for one attempt: not one that `pick` avoids, if there is another. Parks only
 * while there is no server and a first look-up is under way. Returns 0, -ERROR_DNS, -EHOSTDOWN if
 * every server fails its health checks, or what cut the wait short. */
MUST_CHECK int upstream_pick(struct upstream *upstream, const struct pick *pick, uint64_t until_ns,
                             struct upstream_server **server);

/* Ends the lease. From any worker; does not park. */
void upstream_release(struct upstream *upstream, struct upstream_server *server,
                      enum server_verdict verdict);

size_t upstream_count_servers(struct upstream *upstream);

/* Closes the calling worker's connections that have been idle for too long, lets go of servers
 * that have been removed, and shows those whose ejection has ended as up. Every worker must call it
 * now and then. */
void upstream_expire_idle(struct upstream *upstream);
