#include "load/template/rows.h"

#include "base/hash/fnv.h"
#include "base/memory.h"
#include "load/data/table.h"
#include "load/template/seed.h"

#include <stdlib.h>

enum { MOST_RESERVATIONS = 64 };

struct row_reservation {
    const char *phase_name; /* a running phase is a copy, but shares this pointer */
    uint64_t first, count;
};

bool rows_reserve(const struct op_table *table, const struct phase *phase, uint64_t stanzas,
                  struct arena *arena)
{
    struct row_supply *supply = table->supply;
    if (stanzas > table->table->row_count - supply->reserved ||
        supply->reservations.count == MOST_RESERVATIONS)
        return false;
    if (!supply->reservations.items)
        supply->reservations.items =
            must(arena_array(arena, MOST_RESERVATIONS, sizeof(struct row_reservation)));
    supply->reservations.items[supply->reservations.count++] =
        (struct row_reservation){phase->name, supply->reserved, stanzas};
    supply->reserved += stanzas;
    return true;
}

/* It may be past the end of the table. */
static uint64_t next_unique_row(struct row_supply *supply, const struct user_state *user)
{
    for (size_t i = 0; i < supply->reservations.count; i++) {
        const struct row_reservation *reservation = &supply->reservations.items[i];
        if (reservation->phase_name == user->phase->name && user->stanza < reservation->count)
            return reservation->first + user->stanza;
    }
    const struct workload *workload = user->workload;
    return supply->reserved + atomic_fetch_add(&supply->taken, 1) * workload->shard_count +
           workload->shard;
}

static int take_unique(struct user_state *user, size_t table_index)
{
    const struct symbol_table *symbols = user->workload->symbols;
    const struct op_table *table = &symbols->tables.items[table_index];
    struct user_memory *memory = user_state_memory(user);
    if (memory && !memory->rows)
        memory->rows = calloc(symbols->tables.count, sizeof *memory->rows);
    if (!memory || !memory->rows)
        return -ENOMEM;
    if (memory->rows[table_index].is_taken)
        return 0;
    uint64_t row = next_unique_row(table->supply, user);
    if (row >= table->table->row_count) {
        atomic_compare_exchange_strong(&table->supply->exhausted_in, &(const char *){NULL},
                                       user->phase->name);
        return -ERANGE;
    }
    memory->rows[table_index] = (struct unique_row){row, true};
    return 0;
}

static void note_wrapping(const struct op_table *table, uint64_t user_number)
{
    _Atomic uint64_t *most = &table->supply->most_users_wrapped;
    uint64_t known = atomic_load_explicit(most, memory_order_relaxed);
    while (user_number >= MAX(known, table->table->row_count) &&
           !atomic_compare_exchange_weak(most, &known, user_number + 1))
        ;
}

int rows_take(const struct symbol_use *tables, struct user_state *user)
{
    for (const struct symbol_use *use = tables; use; use = use->next) {
        const struct op_table *table = &user->workload->symbols->tables.items[use->index];
        if (table->order == ROWS_UNIQUE)
            TRY(take_unique(user, use->index));
        else if (table->order == ROWS_SEQUENTIAL && table->per == ROW_PER_USER)
            note_wrapping(table, user->number);
    }
    return 0;
}

int rows_take_for_user(const struct symbol_use *tables, struct user_state *user)
{
    for (const struct symbol_use *use = tables; use; use = use->next) {
        const struct op_table *table = &user->workload->symbols->tables.items[use->index];
        if (table->order == ROWS_UNIQUE && table->per == ROW_PER_USER)
            TRY(take_unique(user, use->index));
    }
    return 0;
}

void rows_end_stanza(struct user_state *user)
{
    const struct symbol_table *symbols = user->workload->symbols;
    for (size_t i = 0; user->memory && user->memory->rows && i < symbols->tables.count; i++)
        if (symbols->tables.items[i].per == ROW_PER_STANZA)
            user->memory->rows[i].is_taken = false;
}

/* A user's row does not depend on the phase, as a warm-up hands its users on. */
static uint64_t random_row(const struct op_table *table, const struct user_state *user)
{
    uint64_t seed = table->per == ROW_PER_USER
                        ? seed_mix(seed_mix(0, user->workload->seed), user->number)
                        : seed_mix(phase_seed(user), user->stanza);
    struct random random = {fnv_add(seed, slice_of(table->name))};
    return random_below(&random, table->table->row_count);
}

bool rows_current(const struct user_state *user, size_t table_index, uint64_t *row)
{
    const struct op_table *table = &user->workload->symbols->tables.items[table_index];
    if (table->order == ROWS_UNIQUE) {
        const struct unique_row *rows = user->memory ? user->memory->rows : NULL;
        *row = rows ? rows[table_index].row : 0;
        return rows && rows[table_index].is_taken;
    }
    *row = table->order == ROWS_RANDOM  ? random_row(table, user)
           : table->per == ROW_PER_USER ? user->number
                                        : user->stanza;
    return true;
}

bool rows_are_per_user(const struct workload *workload, const struct symbol_use *tables)
{
    while (tables && workload->symbols->tables.items[tables->index].per != ROW_PER_USER)
        tables = tables->next;
    return tables;
}

bool rows_are_unique(const struct symbol_table *symbols, const struct symbol_use *tables)
{
    while (tables && symbols->tables.items[tables->index].order != ROWS_UNIQUE)
        tables = tables->next;
    return tables;
}
