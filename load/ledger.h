/* One worker's record of a stage. Only that worker touches it. The times that it takes are on the
 * monotonic clock, and those that it keeps count from the start of the run. */
#pragma once

#include "load/bookmark.h"
#include "load/result.h"

struct ledger {
    const struct stage *stage;
    uint64_t epoch_ns;
    struct tally *tallies; /* for each op of the workload */
    struct series *series; /* the worker's; NULL if the stage is not recorded */
    uint64_t overdue;      /* ops that ended after the stage should have */
};

void ledger_init(struct ledger *ledger, const struct stage *stage, uint64_t epoch_ns,
                 struct series *series);
void ledger_release(struct ledger *ledger);

void ledger_add_op(struct ledger *ledger, unsigned op_index, enum op_result result,
                   struct op_times times, unsigned attempts);

/* A unit that was claimed and never begun. Does nothing if it never came due. */
void ledger_add_unsent(struct ledger *ledger, const struct ticket *ticket, uint64_t now_ns);

/* The units that nobody claimed, once the stage is over. */
void ledger_add_backlog(struct ledger *ledger, uint64_t now_ns);
