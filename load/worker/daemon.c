#include "load/worker/daemon.h"

#include "base/thread.h"
#include "load/model/driver.h"

#include <stdlib.h>

struct daemon {
    struct job job;
    struct user_state user;
    struct arena arena;
};

static void destroy(struct daemon *daemon)
{
    atomic_fetch_sub(&job_state(&daemon->job)->daemons, 1);
    connection_set_close(daemon->job.connections);
    user_state_release(&daemon->user);
    arena_release(&daemon->arena);
    free(daemon);
}

static void run_with_connections(struct daemon *daemon)
{
    SUPERVISOR(connections);
    connection_set_supervise(daemon->job.connections, &connections);
    job_run(&daemon->job);
}

static int run(void *argument)
{
    run_with_connections(argument);
    destroy(argument);
    return 0;
}

static int prepare(struct daemon *daemon, const struct job *job, const char **detail)
{
    daemon->user = *job->user;
    daemon->user.memory = NULL;
    daemon->job.user = &daemon->user;
    const struct workload *workload = job->worker->workload;
    daemon->job.connections =
        connection_set_open(workload->targets.items, workload->targets.count,
                            &(struct connection_options){.depth = 1, .keeps_alive = true});
    if (!daemon->job.connections)
        return -ENOMEM;
    const struct op *op = job_op(job);
    return op->driver->render(op, job->user, &daemon->arena, &daemon->job.request, detail);
}

int daemon_start(const struct job *job, const char **detail)
{
    struct load_worker *worker = job->worker;
    struct daemon *daemon = calloc(1, sizeof *daemon);
    if (!daemon)
        return -ENOMEM;
    daemon->job = *job;
    daemon->job.connections = NULL;
    daemon->job.wait = NULL;
    daemon->job.notes_failure = false;
    unsigned running = atomic_fetch_add(&job_state(job)->daemons, 1);
    int result = -ENODATA;
    if (running < job_op(job)->daemon_limit)
        result = prepare(daemon, job, detail);
    else
        *detail = "as many as its daemon's limit were running";
    if (result == 0)
        result = supervisor_spawn(worker->daemons, "daemon", run, daemon, thread_index(),
                                  PLACEMENT_PINNED);
    if (result < 0)
        destroy(daemon);
    else
        IGNORE(fiber_safepoint());
    if (result == -ESHUTDOWN)
        *detail = "its phase was over";
    return result == -ESHUTDOWN ? -ENODATA : result;
}
