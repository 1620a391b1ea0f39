#include "load/engine/daemon.h"

#include "base/thread.h"

#include <stdlib.h>

struct daemon {
    struct job job;
    struct user_state user;
    struct http_request request;
    struct arena arena;
    struct load_connection connection;
    struct http_endpoint endpoint;
};

static void destroy(struct daemon *daemon)
{
    atomic_fetch_sub(&job_state(&daemon->job)->daemons, 1);
    http_pool_destroy(daemon->connection.pool);
    user_state_release(&daemon->user);
    arena_release(&daemon->arena);
    free(daemon);
}

static void run_with_connections(struct daemon *daemon)
{
    SUPERVISOR(connections);
    daemon->endpoint.supervisor = &connections;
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
    daemon->job.request = &daemon->request;
    daemon->job.connection = &daemon->connection;
    daemon->endpoint = *job->worker->endpoint;
    daemon->connection = (struct load_connection){
        .pool = http_pool_create(&daemon->endpoint, HTTP_POOL_PRIVATE, 1), .depth = 1};
    if (!daemon->connection.pool)
        return -ENOMEM;
    return script_render(job_op(job)->script, job->user, &daemon->arena, &daemon->request, detail);
}

int daemon_start(const struct job *job, const char **detail)
{
    struct load_worker *worker = job->worker;
    struct daemon *daemon = calloc(1, sizeof *daemon);
    if (!daemon)
        return -ENOMEM;
    daemon->job = *job;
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
