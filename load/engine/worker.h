/* One worker's part in a runner of phases. It has a client for each of its connections, and a
 * client has a user for each op that it keeps in flight. They outlast a phase, so the next finds
 * its connections warm. For each phase the worker has a dispatcher.
 *
 * All their strands are pinned to the worker, so they share the worker without locks. Each turn of
 * a strand has a fresh fiber_now, so timing an op takes no clock reading of its own.
 *
 * In a closed loop, users claim their own units. With a rate the dispatcher does: whenever it has a
 * user to spare, it claims the next unit and sleeps until that is due. So an op waits only when
 * no connection of any worker is free. */
#pragma once

#include "base/queue.h"
#include "load/engine/recorder.h"
#include "sched/supervisor.h"

struct virtual_user {
    struct load_worker *worker;
    struct load_client *client;
    struct queue_link link; /* among the recruits, or the idle */
    struct link active;
    struct condition waking;
    struct scope *scope; /* while it works */
    struct work_item item;
    bool is_first; /* in its client */
    uint64_t pause_ns;
};

struct load_worker {
    const struct workload *workload;
    struct supervisor *clients;
    unsigned client_count, user_count;
    struct queue clients_with_room; /* clients that have room for more users */
    struct queue idle;              /* users, the longest idle first */
    struct list active;
    unsigned busy;
    struct condition waking; /* the dispatcher waits here */

    /* Of the present phase. */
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

/* The dispatcher, for a pinned strand; the argument is a worker with a cursor and a recorder. It
 * returns when the phase is over for this worker. Cancelling it cuts the ops in flight off. */
int load_worker_dispatch(void *argument);

/* On the worker's worker, after the phase has been changed or stopped. The argument is the worker.
 */
int load_worker_refresh(void *argument);

/* client.c. A new user first runs when the dispatcher's turn is over. */
MUST_CHECK int load_worker_add_user(struct load_worker *worker, struct virtual_user **user_count);

/* The user has finished what it was given. */
void load_worker_user_done(struct virtual_user *user);
