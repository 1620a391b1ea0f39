/* One run of a phase. It hands out the phase's units, each exactly once, to workers that share
 * little else. A unit is a cycle, or the whole stanza of a flow. It reads no clock and never
 * parks. */
#pragma once

#include "load/model/workload.h"

#include <stdatomic.h>

/* What all workers share about one op of the phase. */
struct op_state {
    CACHE_ALIGNED _Atomic uint64_t next_start_ns; /* by the op's own rate */
    atomic_uint daemons;
    const struct op *op;
    size_t turns;                      /* in the sequence */
    struct metric *results, *response; /* NULL if there is no admin port */
};

struct stage {
    const struct workload *workload;
    struct phase phase;
    uint64_t start_ns, end_ns;     /* one that has no duration ends NEVER */
    uint64_t unit_limit;           /* over all shards */
    ARRAY_OF(struct op_state) ops; /* those that the phase has, in the workload's order */
    unsigned *sequence;            /* the phase's, as indexes into those */
    bool is_trial;                 /* of a search */

    /* These change only on the main strand, which then has the crews copy them. */
    struct schedule schedule;
    unsigned concurrency;

    _Atomic uint64_t stop_ns; /* when it was stopped early, or NEVER */
    /* The error that the policy stopped it for. The worker that sets `has_error` writes it. */
    atomic_bool has_error;
    struct problem error;

    CACHE_ALIGNED _Atomic uint64_t next_slot; /* this shard's units, numbered from 0 */
};

struct stage *stage_create(const struct workload *workload, const struct phase *phase);
void stage_destroy(struct stage *stage);

/* Sets its times and its schedule. */
void stage_start(struct stage *stage, uint64_t start_ns);

/* The index in `ops` of the op that a cycle performs. */
static inline unsigned stage_op_of(const struct stage *stage, uint64_t cycle)
{
    size_t length = stage->phase.sequence.count;
    return stage->sequence[length > 1 ? cycle % length : 0];
}

/* No more units are handed out. Only the first call counts. From any worker. */
void stage_stop(struct stage *stage, uint64_t now_ns);

static inline bool stage_is_stopped(const struct stage *stage)
{
    return atomic_load_explicit(&stage->stop_ns, memory_order_relaxed) != NEVER;
}

/* The unit that is this shard's nth. */
static inline uint64_t stage_unit_of(const struct stage *stage, uint64_t slot)
{
    return slot * stage->workload->shard_count + stage->workload->shard;
}

/* Whether nothing is left to claim. */
bool stage_is_exhausted(const struct stage *stage, uint64_t now_ns);

/* The ops in a unit. */
static inline size_t stage_unit_size(const struct stage *stage)
{
    return stage->phase.is_flow ? stage->phase.sequence.count : 1;
}

/* In ops a second, over all shards. */
double stage_rate(const struct stage *stage, uint64_t now_ns);
void stage_set_rate(struct stage *stage, double rate, uint64_t now_ns);

/* How long ops were meant to start for, as far as `now_ns`; 0 in a counted closed loop. */
uint64_t stage_planned_time(const struct stage *stage, uint64_t now_ns);

/* Once no worker claims any more: the units that came due and were never claimed, and the first. */
struct backlog stage_backlog(const struct stage *stage, uint64_t *first_unit);
