/* From the workers' ledgers to a phase's figures. Each worker adds its own, without a lock. */
#include "load/run.h"

#include "base/memory.h"

struct gathering {
    const struct crew *crew;
    struct phase_result *figures;
    const unsigned *op_indexes;
};

/* Out of memory it tries again: a change that a worker never hears of would hang the run. */
static void visit_worker(unsigned worker_index, int (*visit)(void *), void *argument)
{
    SHIELD(visiting);
    SUPERVISOR(visitor);
    while (supervisor_spawn(&visitor, "visit", visit, argument, worker_index, PLACEMENT_PINNED) < 0)
        IGNORE(fiber_sleep_until(fiber_after(MILLISECOND)));
    IGNORE(scope_join(&visitor.scope));
}

void lane_visit(struct lane *lane, int (*visit)(void *crew))
{
    for (unsigned i = 0; i < lane->run->workload->workers; i++)
        visit_worker(i, visit, lane->crews[i]);
}

static int add_ledger(void *argument)
{
    const struct gathering *gathering = argument;
    struct phase_result *figures = gathering->figures;
    for (size_t i = 0; i < figures->ops.count; i++)
        tally_merge(&figures->ops.items[i].figures.tally,
                    &gathering->crew->ledger.tallies[gathering->op_indexes[i]]);
    figures->ran_short |= gathering->crew->ran_short;
    return 0;
}

/* The mean rate that was asked of this shard. */
static double target_rate(const struct stage *stage, uint64_t planned_ns)
{
    const struct schedule *schedule = &stage->schedule;
    if (!phase_is_paced(&stage->phase))
        return 0;
    double rate = stage->phase.rate;
    bool is_constant = schedule->later.start_ns == stage->start_ns &&
                       schedule->later.rate == schedule->earlier.rate;
    if (!is_constant && planned_ns > 0)
        rate = schedule_position_at(schedule, stage->start_ns + planned_ns) *
               (double)stage_unit_size(stage) * SECOND / (double)planned_ns;
    return rate / stage->workload->shard_count;
}

static void frame(struct figures *figures, const struct lane *lane, double share)
{
    const struct stage *stage = lane->stage;
    figures->start_ns = clock_between(lane->crews[0]->ledger.epoch_ns, stage->start_ns);
    figures->planned_ns = stage_planned_time(stage, lane->is_done ? NEVER : fiber_now());
    figures->target_rate = share * target_rate(stage, figures->planned_ns);
}

/* Gives `figures` the ops that the phase has, in the workload's order. */
static void list_ops(struct phase_result *figures, const struct lane *lane, unsigned *op_indexes,
                     unsigned *counts)
{
    const struct phase *phase = &lane->stage->phase;
    const struct workload *workload = lane->run->workload;
    size_t op_count = 0;
    for (size_t i = 0; i < phase->sequence.count; i++)
        counts[phase->sequence.items[i]]++;
    for (unsigned i = 0; i < workload->ops.count; i++)
        if (counts[i] > 0)
            op_indexes[op_count++] = i;

    phase_result_init(figures, phase->name, op_count);
    figures->background = phase->background;
    figures->elastic = phase->elastic;
    frame(&figures->all, lane, 1);
    for (size_t i = 0; i < op_count; i++) {
        figures->ops.items[i].name = workload->ops.items[op_indexes[i]].name;
        frame(&figures->ops.items[i].figures, lane,
              counts[op_indexes[i]] / (double)phase->sequence.count);
    }
}

void lane_gather(struct lane *lane, struct phase_result *figures)
{
    const struct workload *workload = lane->run->workload;
    ARENA(arena, 1024);
    unsigned *op_indexes = must(arena_array(&arena, workload->ops.count, sizeof *op_indexes));
    list_ops(figures, lane, op_indexes,
             must(arena_array(&arena, workload->ops.count, sizeof(unsigned))));
    for (unsigned i = 0; i < workload->workers; i++)
        visit_worker(i, add_ledger, &(struct gathering){lane->crews[i], figures, op_indexes});
    for (size_t i = 0; i < figures->ops.count; i++)
        tally_merge(&figures->all.tally, &figures->ops.items[i].figures.tally);
}
