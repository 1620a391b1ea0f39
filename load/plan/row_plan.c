#include "load/plan/row_plan.h"

#include "base/memory.h"
#include "load/template/rows.h"

/* What a phase does with a table. */
enum demand { DEMAND_NONE, DEMAND_UNKNOWN, DEMAND_EACH_STANZA };

static bool always_runs(const struct op *op)
{
    return !op->only_if && op->skip_chance == 0;
}

/* Journeys, and the conditions of a `parallel`, may keep an op from some stanzas. */
static bool has_like_stanzas(const struct workload *workload, const struct phase *phase)
{
    for (unsigned i = 0; phase->flow && i < phase->flow->child_count; i++) {
        const struct step *step = phase->flow->children ? &phase->flow->children[i] : phase->flow;
        if (step->kind == STEP_PARALLEL && !always_runs(&workload->ops.items[step->op]))
            return false;
    }
    return phase->stanzas.count == 0;
}

static void note_tables(const struct op *op, enum demand demand, enum demand *demands)
{
    for (const struct symbol_use *use = op->tables; use; use = use->next)
        demands[use->index] = MAX(demands[use->index], demand);
}

static void find_demands(const struct workload *workload, const struct phase *phase,
                         enum demand *demands)
{
    bool is_counted = phase->role == PHASE_OF_LOAD && phase->cycles != UNLIMITED &&
                      phase->duration_ns == NEVER && !phase->stops.count && !phase->background &&
                      !phase->once.flow && has_like_stanzas(workload, phase);
    for (size_t i = 0; i < phase->sequence.count; i++) {
        const struct op *op = &workload->ops.items[phase->sequence.items[i]];
        note_tables(op, is_counted && always_runs(op) ? DEMAND_EACH_STANZA : DEMAND_UNKNOWN,
                    demands);
    }
    for (size_t i = 0; i < phase->once.sequence.count; i++)
        note_tables(&workload->ops.items[phase->once.sequence.items[i]], DEMAND_UNKNOWN, demands);
}

/* A table is closed by the first phase whose demand is not known: that must not find its rows kept
 * for a later one. Returns whether any is still open. */
static bool reserve_for(const struct workload *workload, const struct phase *phase, bool *is_open,
                        enum demand *demands, struct arena *arena)
{
    const struct symbol_table *symbols = workload->symbols;
    memset(demands, 0, symbols->tables.count * sizeof *demands);
    find_demands(workload, phase, demands);
    bool has_open = false;
    for (size_t i = 0; i < symbols->tables.count; i++) {
        if (is_open[i] && demands[i] != DEMAND_NONE)
            is_open[i] =
                demands[i] == DEMAND_EACH_STANZA &&
                rows_reserve(&symbols->tables.items[i], phase, phase_unit_count(phase), arena);
        has_open |= is_open[i];
    }
    return has_open;
}

void plan_rows(const struct workload *workload, struct arena *arena)
{
    const struct symbol_table *symbols = workload->symbols;
    if (!symbols->tables.count || workload->finds_max)
        return;
    bool *is_open = must(arena_array(arena, symbols->tables.count, sizeof *is_open));
    enum demand *demands = must(arena_array(arena, symbols->tables.count, sizeof *demands));
    for (size_t i = 0; i < symbols->tables.count; i++)
        is_open[i] = symbols->tables.items[i].order == ROWS_UNIQUE &&
                     symbols->tables.items[i].per == ROW_PER_STANZA;
    bool has_open =
        !workload->setup || reserve_for(workload, workload->setup, is_open, demands, arena);
    for (size_t i = 0; has_open && i < workload->phases.count; i++)
        has_open = reserve_for(workload, &workload->phases.items[i], is_open, demands, arena);
}
