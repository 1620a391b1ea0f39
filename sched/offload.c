#include "sched/offload.h"

#include "sched/internal.h"
#include "sched/supervisor.h"

#include <limits.h>

#define THREAD_IDLE_NS (10 * SECOND)
#define RETRY_NS (10 * MILLISECOND)

void offload_init(struct runtime *runtime)
{
    unsigned cpu_threads = (runtime->worker_count + 1) / 2;
    const struct thread_pool_options options[OFFLOAD_KIND_COUNT] = {
        [OFFLOAD_CONTROL] = {"weft-control", OFFLOAD_CONTROL_THREADS, UINT_MAX, THREAD_IDLE_NS},
        [OFFLOAD_DISK] = {"weft-disk", OFFLOAD_DISK_THREADS, OFFLOAD_DISK_QUEUE, THREAD_IDLE_NS},
        [OFFLOAD_CPU] = {"weft-cpu", cpu_threads, OFFLOAD_CPU_QUEUE, THREAD_IDLE_NS},
    };
    for (enum offload_kind kind = 0; kind < OFFLOAD_KIND_COUNT; kind++)
        thread_pool_init(&runtime->pools[kind], options[kind]);
}

void offload_destroy(struct runtime *runtime)
{
    for (enum offload_kind kind = 0; kind < OFFLOAD_KIND_COUNT; kind++)
        thread_pool_destroy(&runtime->pools[kind]);
}

int offload(enum offload_kind kind, int (*run)(void *argument), void *argument)
{
    return thread_pool_run(&worker_self()->runtime->pools[kind], run, argument);
}

int run_on_thread(int (*run)(void *argument), void *argument)
{
    SHIELD(waiting);
    return offload(OFFLOAD_CONTROL, run, argument);
}

int run_on_worker(unsigned worker_index, const char *name, int (*run)(void *argument),
                  void *argument)
{
    SHIELD(waiting);
    SUPERVISOR(visit);
    TRY(supervisor_spawn(&visit, name, run, argument, worker_index, PLACEMENT_PINNED));
    return scope_join(&visit.scope);
}

static int do_nothing(void *argument)
{
    (void)argument;
    return 0;
}

void workers_quiesce(void)
{
    SHIELD(waiting);
    for (unsigned worker = 0; worker < runtime_workers(); worker++)
        while (run_on_worker(worker, "quiesce", do_nothing, NULL) < 0)
            IGNORE(fiber_sleep_until(fiber_after(RETRY_NS)));
}
