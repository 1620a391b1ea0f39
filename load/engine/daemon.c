#include "load/engine/daemon.h"

#include "base/thread.h"

#include <stdlib.h>

struct daemon {
    struct job job;
    struct stanza stanza;
    struct request request;
    struct arena arena;
    struct line line;
    struct http_endpoint endpoint;
};

static void destroy(struct daemon *daemon)
{
    atomic_fetch_sub(&job_state(&daemon->job)->daemons, 1);
    http_pool_destroy(daemon->line.pool);
    stanza_end(&daemon->stanza);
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
    daemon->stanza = *job->stanza;
    daemon->stanza.memory = NULL;
    daemon->job.stanza = &daemon->stanza;
    daemon->job.request = &daemon->request;
    daemon->job.line = &daemon->line;
    daemon->endpoint = *job->crew->endpoint;
    daemon->line = (struct line){.pool = http_pool_create(&daemon->endpoint, HTTP_POOL_PRIVATE, 1),
                                 .depth = 1};
    if (!daemon->line.pool)
        return -ENOMEM;
    return script_render(job_op(job)->script, job->stanza, &daemon->arena, &daemon->request,
                         detail);
}

int daemon_start(const struct job *job, const char **detail)
{
    struct crew *crew = job->crew;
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
        result = supervisor_spawn(crew->daemons, "daemon", run, daemon, thread_index(),
                                  PLACEMENT_PINNED);
    if (result < 0)
        destroy(daemon);
    else
        IGNORE(fiber_safepoint());
    if (result == -ESHUTDOWN)
        *detail = "its phase was over";
    return result == -ESHUTDOWN ? -ENODATA : result;
}
