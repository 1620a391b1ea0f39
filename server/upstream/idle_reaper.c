#include "server/upstream/idle_reaper.h"

#include "base/memory.h"
#include "sched/offload.h"
#include "sched/runtime.h"
#include "server/upstream/server_set.h"

#define PERIOD_NS (500 * MILLISECOND)
#define RECLAIM_GAP_NS (20 * MILLISECOND)
#define REGULAR_USE_NS (250 * MILLISECOND)

/* `context` is the longest that any connection may have been idle. */
static bool close_idle(const struct server_snapshot *snapshot, const void *context)
{
    const uint64_t *limit_ns = context;
    bool has_connections = false;
    for (size_t i = 0; i < snapshot->count; i++) {
        const struct upstream_server *server = snapshot->servers[i];
        uint64_t idle_ns =
            server->health.draining ? 0 : MIN(*limit_ns, server->upstream->pool.idle_timeout_ns);
        has_connections |= http_pool_expire(server->pool, idle_ns);
    }
    return has_connections;
}

static int sweep_here(void *argument)
{
    (void)argument;
    server_set_visit_views(close_idle, &(uint64_t){NEVER});
    return 0;
}

void idle_reaper_sweep(void)
{
    for (unsigned worker = 0; worker < runtime_workers(); worker++)
        IGNORE(run_on_worker(worker, "sweep", sweep_here, NULL));
}

static int reap_periodically(void *argument)
{
    while (fiber_sleep_until(fiber_after(PERIOD_NS)) == 0)
        sweep_here(argument);
    return 0;
}

void idle_reaper_start(struct supervisor *supervisor)
{
    for (unsigned worker = 0; worker < runtime_workers(); worker++) {
        int result = supervisor_spawn(supervisor, "idle reaper", reap_periodically, NULL, worker,
                                      PLACEMENT_PINNED);
        must(result == 0 ? supervisor : NULL);
    }
}

static int reclaim_here(void *argument)
{
    const enum reclaim_need *need = argument;
    server_set_visit_views(close_idle,
                           &(uint64_t){*need == RECLAIM_FOR_ACCEPT ? REGULAR_USE_NS : 0});
    return 0;
}

/* Many run short at once. One goes round the workers, and the others give it the time for that. */
void idle_reaper_reclaim(enum reclaim_need need)
{
    static _Atomic uint64_t next_rounds_ns[RECLAIM_NEED_COUNT];
    uint64_t next_ns = next_rounds_ns[need];
    if (fiber_now() < next_ns || !atomic_compare_exchange_strong(&next_rounds_ns[need], &next_ns,
                                                                 fiber_after(RECLAIM_GAP_NS))) {
        IGNORE(fiber_sleep_until(next_ns));
        return;
    }
    for (unsigned worker = 0; worker < runtime_workers(); worker++)
        IGNORE(run_on_worker(worker, "reclaim", reclaim_here, &need));
}
