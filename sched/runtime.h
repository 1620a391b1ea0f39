/* Starts and stops the workers. */
#pragma once

#include "base/error.h"
#include "config/common/runtime.h"

#include <stdint.h>

enum stealing {
    STEALING_DEFAULT, /* what WEFT_STEALING says, or else on */
    STEALING_ON,
    STEALING_OFF,
    STEALING_FORCED, /* for tests: every strand that can move does, at every turn */
};

struct runtime_options {
    unsigned workers; /* 0 for as many as the process has CPUs */
    enum stealing stealing;
    const enum io_backend *io;  /* NULL for what WEFT_IO says, or else auto */
    uint64_t monitor_period_ns; /* 0 for a second */
};

/* Runs `main` on a fiber that is pinned to worker 0, which is the calling thread, and returns its
 * result. If the workers cannot start, it logs the cause and returns a negative code. */
MUST_CHECK int runtime_run(const struct runtime_options *options, int (*main)(void *argument),
                           void *argument);

/* How many workers that setting of `workers` gives. */
unsigned runtime_workers_for(unsigned setting);

/* The rest is for fibers. */
unsigned runtime_workers(void);

/* The caller's own worker, unless another has clearly fewer strands. */
unsigned runtime_pick_worker(void);

/* The CPU time that a worker has used. */
uint64_t runtime_busy_ns(unsigned worker_index);

/* Brings up to date the metrics that are read rather than recorded. */
void runtime_collect_metrics(void);
