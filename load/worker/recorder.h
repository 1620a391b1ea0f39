/* Records what became of one worker's ops in a phase. Only that worker touches it, so it needs no
 * locks. It takes times on the monotonic clock, and stores them relative to the start of the run.
 */
#pragma once

#include "base/memory.h"
#include "load/result/result.h"
#include "load/worker/schedule_cursor.h"

struct recorder {
    const struct phase_run *phase_run;
    uint64_t epoch_ns;
    struct op_stats **stats;  /* for each op of the phase; NULL until it is met */
    struct series *series;    /* the worker's; NULL if the phase is not recorded */
    struct op_stats *stanzas; /* of all journeys; NULL until one has ended */
    struct journey_list journeys;
    struct status_pairs *status_pairs; /* for each op, in a replay; or NULL */
    struct live_metrics *metrics;      /* NULL if there is no admin port */
    uint64_t overdue;       /* ops that were due before the phase's end, and ended after it */
    uint64_t last_begun_ns; /* of the last unit, on the monotonic clock */
};

/* The caller sets the epoch, once the phase has started. */
void recorder_init(struct recorder *recorder, const struct phase_run *phase_run,
                   struct series *series);
void recorder_release(struct recorder *recorder);

static inline struct op_stats *recorder_stats(struct recorder *recorder, unsigned op_index)
{
    if (UNLIKELY(!recorder->stats[op_index]))
        recorder->stats[op_index] = must(calloc(1, sizeof(struct op_stats)));
    return recorder->stats[op_index];
}

void recorder_add_op(struct recorder *recorder, unsigned op_index, enum op_result result,
                     struct op_times times, unsigned attempts);

/* All the ops of a `parallel`, which have been added one by one. */
void recorder_add_group(struct recorder *recorder, unsigned op_index, enum op_result result,
                        struct op_times times);

/* For each attempt that was not cut off. */
void recorder_add_attempt(struct recorder *recorder, unsigned op_index,
                          const struct sample *sample);

/* Call with 1 before an op's first attempt, and with -1 after its last. */
void recorder_count_in_flight(struct recorder *recorder, unsigned op_index, int change);

/* A stanza of a flow, which has ended. `journey` outlives the run, and is NULL in a phase that has
 * no journeys. */
void recorder_add_stanza(struct recorder *recorder, const char *journey, enum stanza_result result,
                         uint64_t due_ns, uint64_t ended_ns);

/* The reason is copied. */
void recorder_add_skipped(struct recorder *recorder, unsigned op_index, const char *reason);

/* A step of a stanza that was cut off before the step came due. */
void recorder_add_never_due(struct recorder *recorder, unsigned op_index);

/* For a trial of a search: the response time of an op whose unit was due then. */
void recorder_add_to_trend(struct recorder *recorder, unsigned op_index, uint64_t unit_due_ns,
                           uint64_t response_ns);

/* A unit that was claimed and never begun. Does nothing if it never came due. */
void recorder_add_unsent(struct recorder *recorder, const struct work_item *item, uint64_t now_ns);

/* The units that nobody claimed, once the phase is over. */
void recorder_add_backlog(struct recorder *recorder, uint64_t now_ns);
