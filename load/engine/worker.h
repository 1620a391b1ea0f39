/* One worker's part in a lane of phases. It has a team for each of its connections, and a team has
 * a caller for each op that it keeps in flight. They outlast a stage, so the next finds its
 * connections warm. For each stage the crew has a leader.
 *
 * All their strands are pinned to the worker, so they share the crew without locks. Each turn of a
 * strand has a fresh fiber_now, so timing an op takes no clock reading of its own.
 *
 * In a closed loop, callers claim their own units. With a rate the leader does: whenever it has a
 * caller to spare, it claims the next unit and sleeps until that is due. So an op waits only when
 * no connection of any worker is free. */
#pragma once

#include "base/queue.h"
#include "load/engine/recorder.h"
#include "sched/supervisor.h"

struct caller {
    struct crew *crew;
    struct team *team;
    struct queue_link link; /* among the recruits, or the idle */
    struct link at_work;
    struct condition waking;
    struct scope *scope; /* while it works */
    struct ticket ticket;
    bool is_first; /* in its team */
    uint64_t pause_ns;
};

struct crew {
    const struct workload *workload;
    const struct http_endpoint *endpoint;
    struct supervisor *teams;
    unsigned team_count, hired;
    struct queue short_handed; /* teams that have room for more callers */
    struct queue idle;         /* callers, the longest idle first */
    struct list at_work;
    unsigned busy;
    struct condition waking; /* the leader waits here */

    /* Of the present stage. */
    struct bookmark bookmark;
    struct ledger ledger;
    struct supervisor *daemons;
    uint64_t next_hire_ns;
    bool exhausted; /* a caller has found nothing to claim */
    bool cut_off;
    bool ran_short; /* an op came due while all its connections were busy */
};

/* Its teams run under `teams`, which must have ended before it is freed. */
struct crew *crew_create(const struct workload *workload, const struct http_endpoint *endpoint,
                         struct supervisor *teams);

/* The leader, for a pinned strand; the argument is a crew with a bookmark and a ledger. It returns
 * when the stage is over for this worker. Cancelling it cuts the ops in flight off. */
int crew_lead(void *argument);

/* On the crew's worker, after the stage has been changed or stopped. The argument is the crew. */
int crew_refresh(void *argument);

/* team.c. A new caller first runs when the leader's turn is over. */
MUST_CHECK int crew_hire(struct crew *crew, struct caller **hired);

/* The caller has finished what it was given. */
void crew_relieve(struct caller *caller);
