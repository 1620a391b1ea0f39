/* One worker's record of a stage. Only that worker touches it. The times that it takes are on the
 * monotonic clock, and those that it keeps count from the start of the run. */
#pragma once

#include "base/memory.h"
#include "load/engine/schedule_cursor.h"
#include "load/result/result.h"

struct ledger {
    const struct stage *stage;
    uint64_t epoch_ns;
    struct tally **tallies; /* for each op of the stage; NULL until it is met */
    struct series *series;  /* the worker's; NULL if the stage is not recorded */
    uint64_t overdue;       /* ops that were due before the stage's end, and ended after it */
    uint64_t last_begun_ns; /* of the last unit, on the monotonic clock */
};

/* The caller sets the epoch, once the stage has started. */
void ledger_init(struct ledger *ledger, const struct stage *stage, struct series *series);
void ledger_release(struct ledger *ledger);

static inline struct tally *ledger_tally(struct ledger *ledger, unsigned op_index)
{
    if (UNLIKELY(!ledger->tallies[op_index]))
        ledger->tallies[op_index] = must(calloc(1, sizeof(struct tally)));
    return ledger->tallies[op_index];
}

void ledger_add_op(struct ledger *ledger, unsigned op_index, enum op_result result,
                   struct op_times times, unsigned attempts);

/* The reason is copied. */
void ledger_add_skipped(struct ledger *ledger, unsigned op_index, const char *reason);

/* A step of a stanza that was cut off before the step came due. */
void ledger_add_never_due(struct ledger *ledger, unsigned op_index);

/* For a trial of a search: the response time of an op whose unit was due then. */
void ledger_add_to_trend(struct ledger *ledger, unsigned op_index, uint64_t unit_due_ns,
                         uint64_t response_ns);

/* A unit that was claimed and never begun. Does nothing if it never came due. */
void ledger_add_unsent(struct ledger *ledger, const struct ticket *ticket, uint64_t now_ns);

/* The units that nobody claimed, once the stage is over. */
void ledger_add_backlog(struct ledger *ledger, uint64_t now_ns);
