/* Closes idle connections to upstreams. Each worker has its own pools, which only it may touch. */
#pragma once

#include "sched/supervisor.h"

/* Starts a fiber on each worker, which runs until it is cancelled. It looks only at the upstreams
 * that have connections on its worker, and also lets go of servers that have been removed. */
void idle_reaper_start(struct supervisor *supervisor);

/* Does its round on every worker now, which closes those of draining servers. Parks, briefly. */
void idle_reaper_sweep(void);

enum reclaim_need {
    RECLAIM_FOR_ACCEPT, /* keeps connections in regular use */
    RECLAIM_FOR_CONNECT,
    RECLAIM_NEED_COUNT,
};

/* Frees descriptors by closing idle connections on all workers. Parks, briefly. */
void idle_reaper_reclaim(enum reclaim_need need);
