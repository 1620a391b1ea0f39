/* One worker's record of a run. It leaves out the phases that are not recorded. */
#pragma once

#include "load/agenda.h"
#include "load/series.h"
#include "load/tally.h"

struct ledger {
    const struct agenda *agenda;
    struct tally *tallies; /* by phase, then by op */
    /* These alone may be read by other workers while the run lasts. */
    _Atomic uint64_t ended, failed;
    struct series series; /* from the start of the first recorded phase */
    uint64_t series_start_ns;
};

/* The ledger must start as zeroes. */
void ledger_init(struct ledger *ledger, const struct agenda *agenda);
void ledger_release(struct ledger *ledger);

struct tally *ledger_tally(const struct ledger *ledger, size_t phase_index, size_t op_index);

void ledger_add_ended(struct ledger *ledger, const struct ticket *ticket,
                      const struct attempt *attempt, struct op_times times);
void ledger_add_cut_off(struct ledger *ledger, const struct ticket *ticket,
                        const struct attempt *attempt, struct op_times times);

/* Does nothing if the op never came due. */
void ledger_add_unsent(struct ledger *ledger, const struct ticket *ticket, uint64_t now_ns);
