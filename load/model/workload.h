/* What a run is to do. Nothing changes it while it runs, so all workers read it freely. */
#pragma once

#include "base/backoff.h"
#include "base/clock.h"
#include "config/common/runtime.h"
#include "config/value/value.h"
#include "load/model/error_kind.h"
#include "load/model/schedule.h"
#include "load/model/stages.h"
#include "load/model/status.h"
#include "load/model/target.h"

#define UNLIMITED UINT64_MAX

/* A list of captures, or of data tables. */
struct symbol_use {
    size_t index; /* in the symbol table */
    const struct symbol_use *next;
};

struct retry_plan {
    unsigned attempts; /* with the first; 0 counts as 1 */
    struct backoff backoff;
};

/* A pause, spread evenly between the bounds unless it is exponential. Zeroes are none. */
struct delay_plan {
    uint64_t min_ns, max_ns, mean_ns;
    bool is_exponential;
};

struct op {
    const char *name;
    const struct driver *driver;
    unsigned target; /* an index into the workload's */

    /* The driver's own. An op with no script is plain: it has no conditions, delay or rate, and
     * `request` is sent as it is, which is quicker. */
    const void *script, *request;

    const struct predicate *only_if, *repeat_while; /* each NULL unless given */
    struct delay_plan delay;                        /* before it */
    double skip_chance;                             /* from 0 to 1 */
    uint64_t timeout_ns;                            /* of an attempt; 0 for the workload's */
    double rate; /* the most that may start in a second, in all shards; or 0 */
    struct retry_plan retries;
    uint64_t poll_interval_ns, poll_timeout_ns; /* the timeout is 0 unless it polls */
    /* With these it is a group: it has no driver or request, and is not counted in the totals. */
    ARRAY_OF(unsigned) parallel;
    unsigned daemon_limit; /* how many may run in the background; 0 if it is no daemon */

    /* Ops with the same number use the same socket of their user's. It is 0 for none, and at most
     * the number of ops. */
    unsigned socket;
    bool opens_socket;

    const struct symbol_use *needs;    /* the captures without which it is skipped */
    const struct symbol_use *provides; /* those that it makes, and does not need first */
    const struct symbol_use *tables;   /* the data that it reads */
    ARRAY_OF(const char *) measures;   /* the names of its own */
    bool needs_flow; /* it passes something on to later ops, or looks back at earlier ones */
};

/* The shape of a flow. Its leaves, from left to right, are the ops of the phase's sequence, so the
 * cycle says which op a leaf is. Zeroes are a leaf. */
struct step {
    enum { STEP_OP, STEP_SEQUENCE, STEP_PARALLEL } kind;
    unsigned child_count;
    const struct step *children; /* NULL in a parallel step, whose children are all leaves */
    unsigned op;                 /* the group, in a parallel step */
};

/* One stanza of a flow, and its part of the phase's sequence. */
struct stanza_plan {
    const struct step *flow;
    const char *journey; /* NULL if the phase has none */
    unsigned offset, length;
};

/* What each user does before its first stanza. Zeroes are nothing. */
struct once_plan {
    ARRAY_OF(unsigned) sequence;
    const struct step *flow;
    const bool *captures; /* for each of the workload's, whether these ops make it */
};

enum error_action {
    ERROR_ACTION_WARN = 1,
    ERROR_ACTION_IGNORE = 2,
    ERROR_ACTION_RETRY = 4,
    ERROR_ACTION_STOP = 8
};

/* The actions for each error class. With none, an error is only counted. */
struct error_policy {
    uint8_t by_cause[ERROR_KIND_COUNT];
    uint8_t by_status[STATUS_LIMIT];
};

struct stop_condition {
    const struct threshold *when;
    enum { STOP_CLEANLY, STOP_AS_FAILED, STOP_AND_ABORT } then;
    bool ends_run; /* and not only its phase */
};

/* Raises the load towards the phase's own rate or concurrency, and lowers it while too many
 * attempts fail. */
struct throttle_plan {
    enum { THROTTLE_NOTHING, THROTTLE_RATE, THROTTLE_CONCURRENCY } walks;
    double most_failed; /* as a share of the attempts */
};

/* A cycle is the number of an op within its phase, from 0, and a stanza is one pass over the
 * sequence, or over one journey's part of it. Rates and cycles are those of all shards together. */
struct phase {
    const char *name;
    ARRAY_OF(unsigned) sequence; /* indexes of ops; never empty */
    /* What one user does for a whole stanza. NULL in a mix, where each cycle stands alone. */
    const struct step *flow;
    bool keeps_cookies;
    uint64_t duration_ns;    /* or NEVER */
    uint64_t cycles;         /* or UNLIMITED */
    double rate, final_rate; /* ops a second, equal unless it is a ramp; both 0 in a closed loop */
    enum arrivals arrivals;
    unsigned concurrency; /* the most ops in flight in this shard; at least 1 */
    bool elastic;         /* it is paced, and opens only as many connections as it needs */
    bool recorded;
    bool background; /* the next phase starts at once, and this one ends with the last */
    const struct error_policy *errors;     /* NULL for the usual */
    ARRAY_OF(struct stop_condition) stops; /* judged on this phase's figures */
    struct throttle_plan throttle;
    struct replay *replay; /* see replay.h; or NULL */

    enum { PHASE_OF_LOAD, PHASE_SETUP, PHASE_TEARDOWN } role;
    /* With journeys, the stanzas that make up the sequence: each journey as often as its weight
     * says. `flow` is then that of the first. */
    ARRAY_OF(struct stanza_plan) stanzas;
    bool ends_stanza_on_failure, skips_delays;
    unsigned users; /* the most at a time, in all shards; 0 unless the phase says */
    struct stages user_stages, rate_stages; /* with the second, both rates above are the mean */
    struct once_plan once;
    bool keeps_users;    /* from stanza to stanza; only a flow does */
    unsigned user_group; /* phases with the same number have the same users */
};

/* Whether each op starts a trace, and the share of those traces that are marked as sampled. */
struct trace_policy {
    bool is_on;
    double sample;
};

struct workload {
    ARRAY_OF(const struct target *) targets; /* never empty */
    ARRAY_OF(struct op) ops;
    ARRAY_OF(struct phase) phases; /* at least one is recorded, and one not in the background */
    ARRAY_OF(struct stop_condition) stops; /* judged on all that is recorded */
    ARRAY_OF(const struct threshold *) thresholds;
    const struct phase *setup, *teardown; /* each NULL unless this shard has one to run */
    unsigned widest_parallel;             /* 0 if there is none */
    size_t capture_count;
    const struct symbol_table *symbols; /* see symbol table.h */
    unsigned workers;
    enum io_backend io;
    unsigned depth;         /* the ops in flight on a connection: streams, or pipelined requests */
    bool streams_as_needed; /* no depth was asked for, and a server may set a lower one */
    bool keeps_alive;
    struct trace_policy tracing;
    uint64_t seed;        /* the same in every shard */
    uint64_t timeout_ns;  /* for an attempt, or NEVER */
    uint64_t deadline_ns; /* for an op, from when it is due, or NEVER */
    uint64_t grace_ns;

    /* This process does the stanzas of a flow, or else the cycles, whose number is `shard` modulo
     * `shard_count`, which is at least 1. */
    unsigned shard, shard_count;
    uint64_t start_at_ns; /* on the real-time clock; 0 for at once */
    /* The last phase is run again and again, for its duration, to find the highest rate that meets
     * the thresholds. The search starts at its rate. */
    bool finds_max;
    const struct location *admin;    /* NULL for no admin port */
    const struct observer *observer; /* or NULL */
};

static inline uint64_t divide_up(uint64_t dividend, uint64_t divisor)
{
    return dividend / divisor + (dividend % divisor != 0);
}

/* What the taker at `index` gets if `count` take turns. It never falls as the total grows. */
static inline unsigned share_in_turn(unsigned total, unsigned index, unsigned count)
{
    return total / count + (index < total % count);
}

static inline const struct phase *workload_last_phase(const struct workload *workload)
{
    return &workload->phases.items[workload->phases.count - 1];
}

static inline bool phase_is_paced(const struct phase *phase)
{
    return phase->rate > 0 || phase->final_rate > 0 || phase->replay;
}

static inline bool workload_is_multiplexed(const struct workload *workload)
{
    for (size_t i = 0; i < workload->targets.count; i++)
        if (workload->targets.items[i]->is_multiplexed)
            return true;
    return false;
}

/* The index of the op that a cycle performs. */
static inline unsigned phase_op_of(const struct phase *phase, uint64_t cycle)
{
    return phase->sequence.items[phase->sequence.count > 1 ? cycle % phase->sequence.count : 0];
}

static inline bool op_is_group(const struct op *op)
{
    return op->parallel.count > 0;
}

/* How many stanzas one pass over the sequence is. */
static inline size_t phase_round(const struct phase *phase)
{
    return phase->stanzas.count ?: 1;
}

struct stanza_plan phase_stanza(const struct phase *phase, uint64_t stanza);
uint64_t phase_first_cycle(const struct phase *phase, uint64_t stanza);

struct cycle_range {
    uint64_t first, end;
};

/* A unit is a cycle of a mix, or a stanza of a flow. The last stanza may be cut short. */
struct cycle_range phase_cycles_of(const struct phase *phase, uint64_t unit);

/* Over all shards; or UNLIMITED. */
uint64_t phase_unit_count(const struct phase *phase);
