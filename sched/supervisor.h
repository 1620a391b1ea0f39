/* A scope whose children are strands, on any worker: the one edge of the tree that crosses threads.
 * Its policy is to supervise. scope_cancel, scope_join and scope_leave work on it as on any scope,
 * from the strand that entered it. */
#pragma once

#include "sched/strand.h"

#include <pthread.h>

struct supervisor {
    struct scope scope;
    struct supervisor_shard *shards; /* a list of strands for each worker; NULL if memory was out */
    _Atomic(enum cancel_reason) reason;
    atomic_bool resumes_all;
    atomic_size_t strands;
    atomic_int first_failure;
    pthread_mutex_t lock; /* for `joiner`, and for `strands` to reach zero */
    struct latch *joiner;
    struct link among_all;
};

/* Enters a supervisor, and leaves it at the end of the block. */
#define SUPERVISOR(variable)                              \
    AT_EXIT(supervisor_leave) struct supervisor variable; \
    supervisor_enter(&(variable), #variable)

void supervisor_enter(struct supervisor *supervisor, const char *name);
void supervisor_leave(struct supervisor *supervisor);

/* Starts a strand on that worker; from any strand. Returns 0; or -ENOMEM, or -ESHUTDOWN once the
 * supervisor is cancelled, and then the strand is still the caller's. One that is pinned beforehand
 * never moves. */
MUST_CHECK int supervisor_start(struct supervisor *supervisor, struct strand *strand,
                                const struct strand_kind *kind, unsigned worker_index);

/* The same for a strand that only calls `run`, with storage from the heap. */
enum placement { PLACEMENT_STEALABLE, PLACEMENT_PINNED };

MUST_CHECK int supervisor_spawn(struct supervisor *supervisor, const char *name,
                                int (*run)(void *argument), void *argument, unsigned worker_index,
                                enum placement placement);

/* Resumes each of its hibernating strands with -EINTR. A strand that hibernates later may be
 * resumed so too. */
void supervisor_resume(struct supervisor *supervisor);
