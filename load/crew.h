/* One worker's part in a run: a team for each of its connections, and a leader. A team has a caller
 * for each op that it keeps in flight, and they are the fibers of one strand, so they share sends.
 * All the strands are pinned to the worker, so they share the crew without locks. Each turn of a
 * strand has a fresh fiber_now, so timing an op takes no clock reading of its own.
 *
 * In a closed loop, callers claim their own ops. With a rate the leader does: whenever it has a
 * caller to spare, it claims the run's next op and sleeps until that is due. So an op waits only
 * when no connection of any worker is free. */
#pragma once

#include "base/queue.h"
#include "load/ledger.h"
#include "sched/supervisor.h"

struct crew {
    const struct workload *workload;
    struct supervisor *callers;
    struct bookmark bookmark;
    unsigned teams;
    struct queue short_handed; /* teams that have room for more callers */
    uint64_t next_hire_ns;
    struct queue idle;       /* callers, the longest idle first */
    struct condition waking; /* the leader waits here for one */
    bool dismissed;          /* the leader has no more ops to give */
    bool ran_short;          /* an op came due while all its connections were busy */
    struct ledger ledger;
};

/* Teams are started under `callers`, whose cancellation cuts their ops off. */
struct crew *crew_create(struct agenda *agenda, struct supervisor *callers, unsigned worker_index);
void crew_destroy(struct crew *crew);

/* The leader, for a pinned strand; the argument is the crew. Once it returns or is cancelled, no
 * more callers start. Returns 0, or -ENOMEM if one could not. */
int crew_lead(void *argument);
