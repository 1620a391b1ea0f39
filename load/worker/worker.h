/* One worker thread's share of the load. A worker owns clients. A client owns one connection to
 * each target, and runs one virtual user, which is a fiber, for each op that may be in flight on
 * it. Clients and users outlast a phase, so the next phase finds its connections open. What a user
 * remembers from stanza to stanza is kept apart from its fiber, in user_pool.h.
 *
 * During a phase the worker runs a dispatcher, which gives the users work. In a closed loop each
 * user claims its next unit itself. With a rate, the dispatcher waits for a free user, claims the
 * next unit and sleeps until it is due. So an op is late only when no worker has a free user.
 *
 * All of these strands are pinned to the worker's thread, so they need no locks. Each turn of a
 * strand has a fresh fiber_now, so timing an op does not read the clock. */
#pragma once

#include "base/queue.h"
#include "load/worker/recorder.h"
#include "load/worker/user_pool.h"
#include "sched/supervisor.h"

struct virtual_user {
    struct load_worker *worker;
    struct connection_set *connections; /* its client's */
    struct connection_set **spares;     /* for `parallel`; NULL until that needs them */
    struct queue_link link;             /* in its client's `unstarted`, or its worker's `idle` */
    struct link active;
    struct condition waking;
    struct scope *scope; /* while it works */
    struct work_item item;
    bool is_first; /* in its client */
    uint64_t pause_ns;
};

struct op_time {
    unsigned op_index;
    uint64_t time_ns;
};

struct load_worker {
    const struct workload *workload;
    struct supervisor *clients;
    unsigned client_count, user_count;
    struct queue clients_with_room; /* for more users */
    struct queue idle;              /* users, the longest idle first */
    struct list active;
    unsigned busy;
    struct condition waking; /* the dispatcher waits here */
    struct user_pool users;

    /* Of the present phase. */
    struct op_time slowest; /* since a stanza last began on time */
    struct schedule_cursor cursor;
    struct recorder recorder;
    struct supervisor *daemons;
    uint64_t next_user_ns;
    bool exhausted; /* a user has found nothing to claim */
    bool cut_off;
    bool ran_short; /* an op came due while all its connections were busy */
};

/* Its clients run under `clients`, which must have ended before it is freed. */
struct load_worker *load_worker_create(const struct workload *workload, struct supervisor *clients);
void load_worker_destroy(struct load_worker *worker);

/* The dispatcher, for a pinned strand; the argument is a worker with a cursor and a recorder. It
 * returns when the phase is over for this worker. Cancelling it cuts the ops in flight off. */
int load_worker_dispatch(void *argument);

/* Call on the worker's thread after the phase has been changed or stopped. The argument is the
 * worker. */
int load_worker_refresh(void *argument);

/* In client.c. Adds a user, and a client if none has room. The user first runs once the dispatcher
 * parks. */
MUST_CHECK int load_worker_add_user(struct load_worker *worker, struct virtual_user **added);

/* In client.c. The connections for that op of a `parallel`: the client's own if they carry streams,
 * and otherwise one more set for each op after the first. NULL when memory is out. */
struct connection_set *virtual_user_connections(struct virtual_user *user, unsigned branch);

/* The user has finished what it was given. */
void load_worker_user_done(struct virtual_user *user);
