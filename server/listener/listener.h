/* The component that accepts and supervises the connections of one address. It lasts as long as the
 * address is in the configuration, and takes everything else from its current binding. */
#pragma once

#include "base/log.h"
#include "config/server/listener.h"
#include "metrics/metric.h"
#include "net/listening.h"
#include "server/core/component.h"
#include "server/request/site.h"

/* A client that is in the middle of its work sends its next request within this, and is told with
 * the answer to close. Closing at once would cross that request on the wire. */
#define LISTENER_IDLE_GRACE_NS SECOND

/* What one listener does in one generation of the configuration. */
struct listener_binding {
    const struct site *site;
    const struct listener_config *config;
    size_t index; /* among the configuration's listeners */
    struct listener *listener;
    struct certificates *certificates; /* NULL for cleartext, as is `tls` */
    struct tls_context *tls;
    struct listener_metrics *metrics; /* NULL on the admin port */
    struct slice alt_svc;             /* empty without HTTP/3 */
    bool is_admin;
};

/* What a server's listeners share. Only `limit` is for workers other than 0. */
struct listener_shared {
    struct semaphore *limit; /* the top-level max_connections, or NULL */
    uint64_t drain_ns;       /* how long requests may go on; it can be cut while they do */
    unsigned workers;        /* as configured, so 0 for one on each CPU */
    bool handed_over;        /* another process has the sockets */
};

/* A listener keeps these for each name that it has had, as connections outlive a renaming. */
struct listener_metrics {
    struct metric *connections, *connections_open, *connections_limited;
    struct metric *handshake_duration, *full_handshakes, *resumed_handshakes, *handshake_failures;
    struct metric *quic_connections, *quic_packets_sent, *quic_packets_lost, *quic_replies[4];
    char *name;
    struct listener_metrics *earlier;
};

struct listener {
    struct component component;
    _Atomic(struct listener_binding *) binding;
    _Atomic uint64_t idle_until_ns;        /* NEVER, or it drains and idle connections then close */
    struct listener_binding *next_binding; /* that it takes when it follows a new generation */
    bool is_admin;
    struct listener_shared *shared;
    struct semaphore *own_limit, *shared_limit; /* NULL for none */

    struct listening sockets;
    struct quic_listener *quic; /* NULL unless it has had HTTP/3 */
    atomic_size_t quic_connection_count;
    struct listener *predecessor; /* whose sockets it shares, until it is loaded; or NULL */
    struct acceptor {
        struct listener *listener;
        int fd;
    } acceptors[ADDRESS_LIST_LIMIT];
    struct scope *accepting; /* NULL once it does not */
    struct condition stopped_accepting;
    struct listener_metrics *metrics;
    struct log_limit header_log_limit, full_log_limit;
};

/* These two need no runtime. Clients wait in the sockets' backlog until it is loaded. */
struct listener *listener_create(struct listener_binding *binding, struct listener_shared *shared);
MUST_CHECK int listener_bind(struct listener *listener, struct listener *predecessor,
                             struct problem *problem);

/* For a running listener, before it follows a reload: opens the sockets that `next` needs and it
 * lacks. It may block. */
MUST_CHECK int listener_prepare(struct listener *listener, const struct listener_binding *next,
                                struct problem *problem);

bool component_is_listener(const struct component *component);

/* Valid until the caller next parks, or while it holds the binding's site. */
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

/* Serves a request by the binding's site, which it holds to its end. `read` is what came of reading
 * its head. */
void listener_dispatch(struct exchange *exchange, const struct listener_binding *binding, int read);
