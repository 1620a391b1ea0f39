/* The state that all workers share while a phase runs. The phase's work is divided into numbered
 * units: a unit is one cycle of a mix, or one whole stanza of a flow. Workers claim each unit
 * exactly once, through schedule_cursor.h. Nothing here reads the clock or parks. */
#pragma once

#include "load/model/workload.h"

#include <stdatomic.h>

/* What all workers share about one op of the phase. */
struct op_state {
    CACHE_ALIGNED _Atomic uint64_t next_start_ns; /* by the op's own rate */
    atomic_uint daemons;
    const struct op *op;
    size_t occurrences;                                /* in the sequence */
    struct metric *_Atomic results, *_Atomic response; /* NULL if there is no admin port */
};

/* The lasting users of all workers. */
struct user_counts {
    atomic_uint made, failed;
    atomic_uint rowless; /* of those made, the ones for whom no unique row was left */
};

struct phase_run {
    const struct workload *workload;
    struct phase phase;
    uint64_t start_ns, end_ns;     /* one that has no duration ends NEVER */
    uint64_t unit_limit;           /* over all shards */
    ARRAY_OF(struct op_state) ops; /* those that the phase has, in the workload's order */
    unsigned *sequence;            /* the phase's, as indexes into those */
    unsigned *once;                /* the same */
    unsigned *op_indexes;          /* for each op of the workload that the phase has, its index */
    unsigned shard, shard_count;   /* the workload's; but setup and teardown are not split */
    struct rate_segment *segments; /* of the schedule, if the rate has stages */
    struct user_counts *users;     /* the runner's */
    const struct user_memory *shared; /* what setup has captured; or NULL */
    bool is_trial;                    /* of a search */

    /* These change only on the main strand, which then has the workers copy them. */
    struct schedule schedule;
    unsigned concurrency;
    bool follows_stages; /* of users; `concurrency` is then their peak */

    _Atomic uint64_t stop_ns;   /* when it was stopped early, or NEVER */
    atomic_bool is_out_of_rows; /* which stopped it */
    /* The error that the policy stopped it for. The worker that sets `has_error` writes it. */
    atomic_bool has_error;
    struct problem error;
    /* The first failure in `once`, setup or teardown, written in the same way. */
    atomic_bool has_failure;
    struct problem failure;

    CACHE_ALIGNED _Atomic uint64_t next_slot; /* this shard's units, numbered from 0 */
};

struct phase_run *phase_run_create(const struct workload *workload, const struct phase *phase);
void phase_run_destroy(struct phase_run *phase_run);

/* For a replay, whose ops get their names as the log is read. From any worker. */
void phase_run_open_metrics(struct phase_run *phase_run, size_t op_index);

/* Sets its times and its schedule. */
void phase_run_start(struct phase_run *phase_run, uint64_t start_ns);

/* The index in `ops` of the op that a cycle performs. */
static inline unsigned phase_run_op_of(const struct phase_run *phase_run, uint64_t cycle)
{
    size_t length = phase_run->phase.sequence.count;
    return phase_run->sequence[length > 1 ? cycle % length : 0];
}

/* No more units are handed out. Only the first call counts. From any worker. */
void phase_run_stop(struct phase_run *phase_run, uint64_t now_ns);

static inline void phase_run_stop_for_rows(struct phase_run *phase_run, uint64_t now_ns)
{
    phase_run->is_out_of_rows = true;
    phase_run_stop(phase_run, now_ns);
}

static inline bool phase_run_is_stopped(const struct phase_run *phase_run)
{
    return atomic_load_explicit(&phase_run->stop_ns, memory_order_relaxed) != NEVER;
}

/* Shards take the units, and the numbers of users, in turn. This is the number of this shard's unit
 * in that slot. */
static inline uint64_t phase_run_unit_of(const struct phase_run *phase_run, uint64_t slot)
{
    return slot * phase_run->shard_count + phase_run->shard;
}

/* Whether nothing is left to claim. */
bool phase_run_is_exhausted(const struct phase_run *phase_run, uint64_t now_ns);

/* The mean number of ops in a unit. */
double phase_run_unit_size(const struct phase_run *phase_run);

/* Keeps the first one. From any worker. */
PRINTF_LIKE(2) void phase_run_note_failure(struct phase_run *phase_run, const char *format, ...);

/* This shard's part of the users that the phase's stages ask for. From any worker. */
unsigned phase_run_staged_users(const struct phase_run *phase_run, uint64_t now_ns);

/* Of this shard. Setting it takes the place of any stages. */
unsigned phase_run_concurrency(const struct phase_run *phase_run, uint64_t now_ns);
void phase_run_set_concurrency(struct phase_run *phase_run, unsigned concurrency);

/* In ops a second, over all shards. */
double phase_run_rate(const struct phase_run *phase_run, uint64_t now_ns);
void phase_run_set_rate(struct phase_run *phase_run, double rate, uint64_t now_ns);

/* How long ops were meant to start for, as far as `now_ns`; 0 in a counted closed loop. */
uint64_t phase_run_planned_time(const struct phase_run *phase_run, uint64_t now_ns);

/* Once no worker claims any more: the units that came due and were never claimed, and the first. */
struct backlog phase_run_backlog(const struct phase_run *phase_run, uint64_t *first_unit);
