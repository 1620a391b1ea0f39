/* A group of servers that requests are proxied to. Each address of a name is a server of its own.
 */
#pragma once

#include "config/server.h"
#include "sched/semaphore.h"
#include "server/roster.h"

enum stage {
    STAGE_DNS,
    STAGE_CONNECT,
    STAGE_TLS_HANDSHAKE,
    STAGE_UPSTREAM_WAIT,
    STAGE_TRANSFER,
    STAGE_COUNT,
};

struct upstream {
    const struct upstream_config *config;
    const struct dns_config *dns;
    struct tls_context *tls;
    struct roster roster;
    struct metric *stages[STAGE_COUNT];
    struct semaphore first_answer; /* gets its one permit when waiting for names is over */
    atomic_bool answered;          /* somebody has had that permit */
};

/* Reads its files. `config` must outlive the upstream. Free it also after a mistake. */
void upstream_prepare(struct upstream *upstream, const struct upstream_config *config,
                      struct mistakes *mistakes);
void upstream_free(struct upstream *upstream);

/* The rest is for fibers. Names are looked up in the background, under `upkeep`, which must outlast
 * every request and have ended before the upstream is stopped. */
void upstream_start(struct upstream *upstream, const struct dns_config *dns,
                    struct supervisor *upkeep);
void upstream_stop(struct upstream *upstream);

/* Leases the server for a request's first attempt, if `*server` is NULL; otherwise swaps that one
 * for the next to try. The caller ends with upstream_server_release. Parks only while there is no
 * server and a first look-up is under way. Returns 0, -ERROR_DNS, or what cut the wait short. */
MUST_CHECK int upstream_pick(struct upstream *upstream, struct upstream_server **server,
                             uint64_t until_ns);

size_t upstream_count_servers(struct upstream *upstream);

/* Closes the calling worker's connections that have been idle for too long, and lets go of servers
 * that have been removed. Every worker must call it now and then. */
void upstream_expire_idle(struct upstream *upstream);
