/* Which row of a data table a stanza or a user gets. Sequential and random rows follow from its
 * number. A unique row is taken when an op first needs it, or with `per: user` when the user is
 * made, and is kept in the user's memory. Any worker may call these, and nothing here parks. */
#pragma once

#include "load/template/symbol_table.h"

#include <stdatomic.h>

/* The rows of one table that the run has given out. Reserved ones come first. Shards take the rest
 * in turn, so they need not talk to each other. */
struct row_supply {
    ARRAY_OF(struct row_reservation) reservations;
    uint64_t reserved;
    _Atomic uint64_t taken;              /* by this shard, after the reserved ones */
    _Atomic(const char *) exhausted_in;  /* the first phase that found none left, or NULL */
    _Atomic uint64_t most_users_wrapped; /* 0 while each user has a sequential row of its own */
};

/* For a phase in which every stanza takes a unique row: stanza n then gets the nth of them, on
 * whichever worker or shard it runs. For set-up, in the order of the phases. Returns false if there
 * are too few rows. */
bool rows_reserve(const struct op_table *table, const struct phase *phase, uint64_t stanzas,
                  struct arena *arena);

/* Before an op reads those tables. Returns 0, -ENOMEM, or -ERANGE if unique rows have run out. */
MUST_CHECK int rows_take(const struct symbol_use *tables, struct user_state *user);

/* The same for a new user, of only those unique rows that it keeps for life. */
MUST_CHECK int rows_take_for_user(const struct symbol_use *tables, struct user_state *user);

/* For a user that goes on to another stanza. */
void rows_end_stanza(struct user_state *user);

/* The row to read, which wraps round. Returns false for a unique one that has not been taken. */
bool rows_current(const struct user_state *user, size_t table_index, uint64_t *row);

bool rows_are_per_user(const struct workload *workload, const struct symbol_use *tables);
bool rows_are_unique(const struct symbol_table *symbols, const struct symbol_use *tables);
