/* Pipes for splicing, from the calling worker's free list. A pipe has one owner, and may be given
 * back on another worker. A worker closes its spare pipes within a second. */
#pragma once

#include "sched/primitives/freelist.h"

enum { PIPE_SIZE = 512 << 10 };

struct pipe {
    struct spare spare;
    int read_end, write_end;
};

/* An empty, non-blocking pipe, or NULL if there is none to spare. */
MUST_CHECK struct pipe *pipe_take(void);

/* Only for a pipe that is empty. */
void pipe_give(struct pipe *pipe);

/* Closes a pipe, with whatever it holds. */
void pipe_destroy(struct spare *spare);
