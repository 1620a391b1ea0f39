/* A counted reference that identifies one server of an upstream across reloads and DNS look-ups.
 * It is for things that outlive a configuration, and so cannot point at the server: a tunnel, an
 * upstream connection that is bound to a client, or a drain.
 *
 * All the servers with the same upstream name and label have one handle. Any worker may use it,
 * and nothing here parks. */
#pragma once

#include "base/list.h"
#include "base/slice.h"

#include <stdatomic.h>
#include <stdint.h>

struct upstream_server;

struct server_handle {
    atomic_size_t holders;
    atomic_long tunnels; /* that are open to the server */

    /* The rest is private, and under a lock. */
    struct slice upstream, label;
    struct list servers; /* the newest first */
    bool is_drained;     /* from the admin port */
    bool is_from_dns;
    struct link absent; /* while only its drain keeps it */
    uint64_t kept_until_ns;
};

/* Sets the server's `handle`, and keeps its `health.draining` up to date until it is detached. */
void server_handle_attach(struct upstream_server *server);
void server_handle_detach(struct upstream_server *server);

/* NULL if there is none. The caller releases it. */
struct server_handle *server_handle_find(struct slice upstream, struct slice label);

/* Returns `handle`, which then takes one more server_handle_release. */
static inline struct server_handle *server_handle_share(struct server_handle *handle)
{
    handle->holders++;
    return handle;
}

void server_handle_release(struct server_handle *handle);

/* A worker may still choose a drained server until the end of its turn. */
void server_handle_drain(struct server_handle *handle);
void server_handle_resume(struct server_handle *handle);

struct server_status {
    long in_flight; /* requests and tunnels, those of earlier configurations too */
    enum { DRAIN_NONE, DRAIN_BY_ADMIN, DRAIN_BY_FILE } drain;
    enum { SERVER_UP, SERVER_EJECTED, SERVER_UNHEALTHY, SERVER_ABSENT } health;
    uint64_t passed_ns; /* when its last passed check began; NEVER if it has no checks */
};

/* While no worker can choose the server, `in_flight` may be too high but never too low. */
struct server_status server_handle_status(const struct server_handle *handle);
