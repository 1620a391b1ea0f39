/* The current servers of an upstream, shared by all workers in the manner of RCU.
 *
 * One strand changes the set, and publishes it as an immutable snapshot. Each worker holds a
 * snapshot in its view, and takes the lock only to swap it for a newer one. A removed server lives
 * on until no snapshot lists it and no request has a lease on it. */
#pragma once

#include "base/queue.h"
#include "server/upstream/upstream_server.h"

#include <pthread.h>

struct server_snapshot {
    unsigned holders; /* under the set's lock */
    size_t count;
    struct balance_candidate *candidates; /* for each server */
    int64_t *credits;                     /* see server_snapshot_own_credits */
    struct upstream_server *servers[];
};

struct server_set_view {
    CACHE_ALIGNED struct server_snapshot *snapshot; /* NULL while the worker does not use the set */
    struct server_set *server_set;
    struct queue_link link; /* among the worker's views that have a snapshot */
};

struct server_set {
    _Atomic(struct server_snapshot *) latest;
    struct server_set_view *views; /* for each worker */
    pthread_mutex_t lock;
    struct list present, removed;
};

/* For a fiber. The set must be published before it is viewed. */
void server_set_init(struct server_set *server_set);

/* Destroys the servers too, present and removed. */
void server_set_destroy(struct server_set *server_set);

/* The set owns the server, but the caller may destroy one that is abandoned. */
void server_set_add(struct server_set *server_set, struct upstream_server *server);
void server_set_remove(struct server_set *server_set, struct upstream_server *server);
void server_set_publish(struct server_set *server_set);

/* The calling worker's view, brought up to date. It holds until the caller parks. */
struct server_set_view *server_set_view(struct server_set *server_set);

/* Calls `keeps` with each snapshot that the calling worker holds, and releases the snapshot if it
 * returns false. For a pinned fiber, which may park between the calls; `keeps` must not park. */
void server_set_visit_views(bool (*keeps)(const struct server_snapshot *snapshot,
                                          const void *context),
                            const void *context);

/* The calling worker's place in the round robin: a number for each server, which it may change. */
int64_t *server_snapshot_own_credits(const struct server_snapshot *snapshot);
