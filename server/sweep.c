#include "server/sweep.h"

#include "base/thread.h"
#include "sched/elsewhere.h"
#include "sched/runtime.h"
#include "server/upstream.h"

#define PERIOD_NS (500 * MILLISECOND)
#define RECLAIM_GAP_NS (20 * MILLISECOND)
#define REGULAR_USE_NS (250 * MILLISECOND)

struct sweeper {
    struct link link;
    struct upstream *upstream;
};

static struct list sweepers_by_worker[MAX_WORKERS];

static void sweep(struct upstream *upstream, uint64_t idle_ns)
{
    const struct lineup *lineup = roster_view(&upstream->roster)->lineup;
    for (size_t i = 0; i < lineup->count; i++) {
        http_pool_expire(lineup->servers[i]->pool, idle_ns);
        if (thread_index() == 0)
            upstream_server_show_standing(lineup->servers[i]);
    }
}

int sweep_run(void *upstream)
{
    struct sweeper sweeper = {.upstream = upstream};
    list_push(&sweepers_by_worker[thread_index()], &sweeper.link);
    /* On the same beat as the other upstreams, so that an idle worker wakes once for all. */
    while (fiber_sleep_until((fiber_now() / PERIOD_NS + 1) * PERIOD_NS) == 0)
        sweep(upstream, sweeper.upstream->config->pool.idle_timeout_ns);
    link_remove(&sweeper.link);
    return 0;
}

static int reclaim_here(void *argument)
{
    const enum sweep_need *need = argument;
    LIST_FOR_EACH(link, &sweepers_by_worker[thread_index()])
        sweep(CONTAINER_OF(link, struct sweeper, link)->upstream,
              *need == SWEEP_FOR_ACCEPT ? REGULAR_USE_NS : 0);
    return 0;
}

/* Many run short at once. One goes round the workers, and the others give it the time for that. */
void sweep_reclaim(enum sweep_need need)
{
    static _Atomic uint64_t next_rounds_ns[SWEEP_NEED_COUNT];
    uint64_t next_ns = next_rounds_ns[need];
    if (fiber_now() < next_ns || !atomic_compare_exchange_strong(&next_rounds_ns[need], &next_ns,
                                                                 fiber_after(RECLAIM_GAP_NS))) {
        IGNORE(fiber_sleep_until(next_ns));
        return;
    }
    for (unsigned worker = 0; worker < runtime_workers(); worker++)
        IGNORE(run_on_worker(worker, "reclaim", reclaim_here, &need));
}
