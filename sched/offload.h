/* Running work outside the calling fiber, which parks until the work is done: on a pool of threads,
 * or on another worker. */
#pragma once

#include "base/macros.h"

/* Each kind has a pool of its own, so a hung disk or a flood of hashes delays only its own kind. */
enum offload_kind {
    OFFLOAD_CONTROL, /* reloads, upgrades and closing logs; never for what a client can ask for */
    OFFLOAD_DISK,    /* file I/O, which mostly waits */
    OFFLOAD_CPU, /* long computations, such as password hashes: a thread for every two workers */
    OFFLOAD_KIND_COUNT,
};

enum {
    OFFLOAD_CONTROL_THREADS = 8,
    OFFLOAD_DISK_THREADS = 32,
    OFFLOAD_DISK_QUEUE = 65536,
    OFFLOAD_CPU_QUEUE = 1024,
};

/* thread_pool_run on the shared pool of that kind. thread_pool.h has the rules and the errors. */
MUST_CHECK int offload(enum offload_kind kind, int (*run)(void *argument), void *argument);

/* No cancel or deadline interrupts the calls below. */

/* Offloads as OFFLOAD_CONTROL. Returns the result of `run`, or -EAGAIN if no thread can start. */
MUST_CHECK int run_on_thread(int (*run)(void *argument), void *argument);

/* Calls `run` on a fiber pinned to that worker. Returns 0, a failure of `run`, or -ENOMEM. */
MUST_CHECK int run_on_worker(unsigned worker_index, const char *name, int (*run)(void *argument),
                             void *argument);

/* An RCU grace period: parks until every worker has ended the turn that it was in. If fibers keep a
 * pointer only until they park, and it was replaced before this call, the old one can be freed. */
void workers_quiesce(void);
