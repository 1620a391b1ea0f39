/* A bounded pool of threads, for work that would block a worker. A fiber submits one job and parks
 * until the job is done. Threads start when jobs need them and end when they have been idle for a
 * while, so an unused pool costs nothing. A job needs no descriptor and no allocation.
 *
 * Most callers want one of the process's shared pools: see offload.h. */
#pragma once

#include "base/list.h"
#include "base/macros.h"
#include "base/queue.h"

#include <pthread.h>
#include <stdint.h>

struct thread_pool_options {
    const char *name;      /* of its threads, as ps shows them: static, and at most 15 bytes */
    unsigned thread_limit; /* at least 1 */
    unsigned queue_limit;  /* on the jobs that wait for a thread */
    uint64_t idle_ns;      /* a thread ends after this long without a job */
};

/* The caller supplies the storage, which must not move. The members are private. */
struct thread_pool {
    struct thread_pool_options options;
    pthread_mutex_t lock;
    struct queue jobs; /* empty while any thread is idle */
    struct list idle_threads;
    unsigned job_count, thread_count;
    bool has_unjoined;
    pthread_t unjoined; /* the thread that ended last */
    pthread_cond_t thread_ended;
};

void thread_pool_init(struct thread_pool *pool, struct thread_pool_options options);

/* No call of thread_pool_run may be under way. Blocks, briefly, until the idle threads have ended.
 */
void thread_pool_destroy(struct thread_pool *pool);

/* Calls `run` on a thread of the pool, parks until it returns, and returns its result. Jobs begin
 * in order of arrival. `run` is not on a fiber or a worker, so it must not park, take I/O buffers
 * or record metrics.
 *
 * A job that has begun is always waited for, so `argument` may point into the caller's stack. Until
 * it begins, the call can fail without running it:
 *   -ECANCELED, -ETIMEDOUT  the current scope was cancelled, or its deadline passed
 *   -EBUSY                  the queue is full
 *   -EAGAIN                 the pool has no thread, and cannot start one */
MUST_CHECK int thread_pool_run(struct thread_pool *pool, int (*run)(void *argument),
                               void *argument);
