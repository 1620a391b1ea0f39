/* The component that accepts and supervises the connections of one address. It lasts as long as the
 * address is in the configuration, and takes everything else from its current binding. */
#pragma once

#include "net/listening.h"
#include "server/lifecycle/generation.h"

/* What a server's listeners share. Only `cap` is for workers other than 0. */
struct listener_shared {
    struct semaphore *cap; /* the top-level max_connections, or NULL */
    uint64_t drain_ns;     /* how long requests may go on; it can be cut while they do */
    bool handed_over;      /* another process has the sockets */
};

/* A listener keeps these for each name that it has had, as connections outlive a renaming. */
struct listener_metrics {
    struct metric *connections, *connections_open, *connections_limited;
    struct metric *handshake_duration, *full_handshakes, *resumed_handshakes, *handshake_failures;
    char *name;
    struct listener_metrics *earlier;
};

struct listener {
    struct component component;
    _Atomic(struct listener_binding *) binding;
    _Atomic uint64_t idle_until_ns; /* NEVER, or it drains and idle connections then close */
    struct route *only_route;       /* NULL where the generation's routes apply */
    struct listener_shared *shared;
    struct semaphore *own_limit, *shared_limit; /* NULL for none */

    struct listening sockets;
    struct listener *predecessor; /* whose sockets it shares, until it is loaded; or NULL */
    struct acceptor {
        struct listener *listener;
        int fd;
    } acceptors[ADDRESS_LIST_LIMIT];
    struct scope *accepting; /* NULL once it does not */
    struct condition stopped_accepting;
    struct listener_metrics *metrics;
    struct log_limit header_log_limit, connection_limit_log_limit;
};

/* These two need no runtime. Clients wait in the sockets' backlog until it is loaded. */
struct listener *listener_create(struct listener_binding *binding, struct listener_shared *shared);
MUST_CHECK int listener_bind(struct listener *listener, struct listener *predecessor,
                             struct problem *problem);

bool component_is_listener(const struct component *component);

/* Valid until the caller next parks, or while it holds the binding's generation. */
static inline const struct listener_binding *listener_binding(const struct listener *listener)
{
    return atomic_load_explicit(&listener->binding, memory_order_acquire);
}

static inline const struct listener_config *listener_settings(const struct listener *listener)
{
    return listener_binding(listener)->config;
}

/* How long an idle connection, which would wait for `patience_ns`, may. */
static inline uint64_t listener_idle_limit(const struct listener *listener, uint64_t patience_ns)
{
    uint64_t own_ns = fiber_after(patience_ns), drain_ns = atomic_load(&listener->idle_until_ns);
    return MIN(own_ns, drain_ns);
}

static inline bool listener_is_draining(const struct listener *listener)
{
    return atomic_load(&listener->idle_until_ns) != NEVER;
}

/* For when that is why a connection ends before its first request. */
void listener_warn_of_memory(const struct listener *listener);

/* By the configuration's `trusted_proxies`. The admin port trusts nobody. */
bool listener_has_trusted_proxies(const struct listener *listener);
bool listener_trusts(const struct listener *listener, const struct ip *peer);
