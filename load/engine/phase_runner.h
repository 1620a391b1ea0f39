/* A run under way. All of this belongs to the main strand, whose fibers tell the workers what to do
 * by visiting them with short-lived strands. */
#pragma once

#include "base/thread.h"
#include "load/engine/worker.h"

struct run {
    const struct workload *workload;
    struct http_endpoint endpoint;    /* the workload's, with `rotation` */
    struct address_rotation rotation; /* all workers share it */
    struct result *result;            /* has the phases that have ended */
    struct live *live;
    struct supervisor *teams;
    uint64_t epoch_ns; /* the start of the first recorded phase, or 0 until then */
    struct list lanes;
    bool halted;
};

/* Runs phases, one after another, on the same connections. Each background phase has its own. */
struct lane {
    struct run *run;
    struct link link;
    struct crew *crews[MAX_WORKERS];
    struct series *series; /* for each worker, of the stage; emptied by lane_keep */
    struct condition changed;

    struct stage *stage; /* NULL between phases */
    unsigned serial;
    uint64_t cut_off_ns;
    bool is_stale;     /* the crews have yet to hear of a change */
    bool is_throttled; /* until the user takes over */
    bool is_searching;
    bool is_done;
};

/* What a stage showed. */
struct stage_report {
    struct phase_result figures;
    uint64_t overdue;
    double busiest_cpu;
};

/* lane.c */
void lane_init(struct lane *lane, struct run *run);
void lane_release(struct lane *lane);

/* Runs a phase; parks. The caller hands the report to lane_keep, also after a failure. */
MUST_CHECK int lane_run(struct lane *lane, const struct phase *phase, struct stage_report *report);

/* Starts no more ops, and cuts off those that are in flight after `drain_ns`. */
void lane_stop(struct lane *lane, uint64_t drain_ns);

/* Hands the figures and the series to the result if the phase is recorded, or else drops them. */
void lane_keep(struct lane *lane, const struct phase *phase, struct stage_report *report);

/* Stops every lane, and starts no other phase. */
void run_halt(struct run *run, enum outcome outcome, uint64_t drain_ns);

enum gather_depth { GATHER_TOTALS, GATHER_BY_OP };

/* gather.c: the figures of a lane's stage, so far or, once it is done, in the end. These park. */
void lane_visit(struct lane *lane, int (*visit)(void *crew));
void lane_gather(struct lane *lane, enum gather_depth depth, struct phase_result *figures);

/* search.c: --find-max. */
MUST_CHECK int search_max_rate(struct lane *lane, const struct phase *phase);
