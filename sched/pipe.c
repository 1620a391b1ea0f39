#include "sched/pipe.h"

#include "sched/internal.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

/* Pipes count against descriptors, and against a user's pipe-user-pages-soft of 64 MiB. Crowds of
 * slow downloads, which would use both up, have little to gain. */
enum { PIPE_LIMIT = 64 };

static atomic_uint open_count;

static struct pipe *create(void)
{
    int ends[2];
    struct pipe *pipe = malloc(sizeof *pipe);
    if (!pipe || pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0) {
        free(pipe);
        return NULL;
    }
    *pipe = (struct pipe){.read_end = ends[0], .write_end = ends[1]};
    bool is_allowed = atomic_fetch_add(&open_count, 1) < PIPE_LIMIT;
    if (is_allowed && fcntl(pipe->read_end, F_SETPIPE_SZ, PIPE_SIZE) >= 0)
        return pipe;
    pipe_destroy(&pipe->spare);
    return NULL;
}

struct pipe *pipe_take(void)
{
    struct spare *spare = freelist_take(&worker_self()->pipes);
    if (spare)
        return CONTAINER_OF(spare, struct pipe, spare);
    return atomic_load_explicit(&open_count, memory_order_relaxed) < PIPE_LIMIT ? create() : NULL;
}

void pipe_give(struct pipe *pipe)
{
    freelist_put(&worker_self()->pipes, &pipe->spare);
}

void pipe_destroy(struct spare *spare)
{
    struct pipe *pipe = CONTAINER_OF(spare, struct pipe, spare);
    close(pipe->read_end);
    close(pipe->write_end);
    free(pipe);
    atomic_fetch_sub(&open_count, 1);
}
