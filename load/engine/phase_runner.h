/* The state of a run, and of the runners that carry out its phases. All of it belongs to the main
 * strand. To read or change a worker's state, the main strand runs a short-lived strand on that
 * worker's thread. */
#pragma once

#include "base/thread.h"
#include "load/worker/worker.h"

struct load_run {
    const struct workload *workload;
    struct result *result; /* has the phases that have ended */
    struct live *live;
    struct supervisor *clients;
    uint64_t epoch_ns; /* the start of the first recorded phase, or 0 until then */
    struct list runners;
    const struct user_memory *shared; /* what setup has captured; or NULL */
    bool halted;
};

/* Runs phases, one after another, on the same connections. Each background phase has its own. */
struct phase_runner {
    struct load_run *run;
    struct link link;
    struct load_worker *workers[MAX_WORKERS];
    struct series *series; /* for each worker, of the phase; emptied by phase_runner_commit */
    struct condition changed;
    unsigned user_group; /* of the users in its workers' pools */
    struct user_counts users;

    struct phase_run *phase_run; /* NULL between phases */
    unsigned serial;
    uint64_t cut_off_ns;
    bool needs_refresh; /* the workers have yet to hear of a change */
    bool is_throttled;  /* until the user takes over */
    bool is_searching;
    bool is_done;
};

/* What a phase showed. */
struct phase_report {
    struct phase_result figures;
    uint64_t overdue;
    double busiest_cpu;
    struct problem failure; /* the first in `once`, setup or teardown; empty if there was none */
};

void phase_runner_init(struct phase_runner *runner, struct load_run *run);
void phase_runner_release(struct phase_runner *runner);

/* Whether every user that the phase may have has failed in its `once`. */
bool phase_runner_has_no_users(const struct phase_runner *runner);

/* Starts no more ops, and cuts off those that are in flight after `drain_ns`. */
void phase_runner_stop(struct phase_runner *runner, uint64_t drain_ns);

/* Hands the figures and the series to the result if the phase is recorded, or else drops them. */
void phase_runner_commit(struct phase_runner *runner, const struct phase *phase,
                         struct phase_report *report);

/* Stops every runner, and starts no other phase. */
void run_halt(struct load_run *run, enum run_outcome outcome, uint64_t drain_ns);

enum collect_depth { COLLECT_TOTALS, COLLECT_BY_OP };

/* These two are in stats_collect.c, and park. The first calls `visit` on each worker's thread. */
void phase_runner_visit(struct phase_runner *runner, int (*visit)(void *worker));

/* The statistics of the runner's phase: so far or, once it is done, in the end. */
void phase_runner_collect(struct phase_runner *runner, enum collect_depth depth,
                          struct phase_result *figures);
