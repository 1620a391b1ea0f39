/* The servers that an upstream has at present, as every worker sees them.
 *
 * One strand changes the roster, and publishes it as a line-up, which never changes. Each worker
 * holds a line-up, and takes the lock only to swap it for a newer one. A server that has been
 * removed lives on until no line-up lists it and no request has a lease on it.
 */
#pragma once

#include "base/queue.h"
#include "server/upstream/upstream_server.h"

#include <pthread.h>

struct lineup {
    unsigned holders; /* under the roster's lock */
    size_t count;
    struct nominee *nominees; /* for each server */
    int64_t *credits;         /* see lineup_own_credits */
    struct upstream_server *servers[];
};

struct roster_view {
    CACHE_ALIGNED struct lineup *lineup; /* NULL while the worker has no use for the roster */
    struct roster *roster;
    struct queue_link link; /* among the worker's views that have a line-up */
};

struct roster {
    _Atomic(struct lineup *) latest;
    struct roster_view *views; /* for each worker */
    pthread_mutex_t lock;
    struct list present, removed;
};

/* For a fiber. The roster must be published before it is viewed. */
void roster_init(struct roster *roster);

/* Destroys the servers too, present and removed. */
void roster_destroy(struct roster *roster);

/* The roster owns the server, but the caller may destroy one that is abandoned. */
void roster_add(struct roster *roster, struct upstream_server *server);
void roster_remove(struct roster *roster, struct upstream_server *server);
void roster_publish(struct roster *roster);

/* The calling worker's view, brought up to date. It holds until the caller parks. */
struct roster_view *roster_view(struct roster *roster);

/* Calls `keeps` with each line-up that the calling worker holds, and lets go of those for which it
 * says no. For a pinned fiber, which may park between the calls; `keeps` may not. */
void roster_visit_views(bool (*keeps)(const struct lineup *lineup, const void *context),
                        const void *context);

/* The calling worker's place in the round robin: a number for each server, which it may change. */
int64_t *lineup_own_credits(const struct lineup *lineup);
