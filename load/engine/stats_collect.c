/* From the workers' ledgers to a phase's figures. Each worker adds its own, without a lock. */
#include "load/engine/phase_runner.h"

struct gathering {
    const struct crew *crew;
    struct phase_result *figures;
    uint64_t last_begun_ns;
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

/* There may be thousands of ops, and those in flight must not wait for them all. */
static int add_ledger(void *argument)
{
    struct gathering *gathering = argument;
    const struct ledger *ledger = &gathering->crew->ledger;
    struct phase_result *figures = gathering->figures;
    for (size_t i = 0; i < ledger->stage->ops.count; i++) {
        if (!ledger->tallies[i])
            continue;
        tally_merge(figures->ops.count ? &figures->ops.items[i].figures.tally : &figures->all.tally,
                    ledger->tallies[i]);
        IGNORE(fiber_safepoint());
    }
    figures->ran_short |= gathering->crew->ran_short;
    gathering->last_begun_ns = MAX(gathering->last_begun_ns, ledger->last_begun_ns);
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

static void frame(struct figures *figures, const struct lane *lane, uint64_t last_begun_ns)
{
    const struct stage *stage = lane->stage;
    figures->start_ns = clock_between(lane->crews[0]->ledger.epoch_ns, stage->start_ns);
    figures->planned_ns = stage_planned_time(stage, lane->is_done ? NEVER : fiber_now());
    figures->target_rate = target_rate(stage, figures->planned_ns);
    /* A flow keeps its rate if its stanzas begin on time, however long their later steps pause. */
    if (stage->phase.is_flow && figures->target_rate > 0)
        figures->sending_ns =
            MAX(figures->planned_ns, clock_between(stage->start_ns, last_begun_ns));
}

static void add_op(struct phase_result *figures, const struct stage *stage, size_t index)
{
    const struct op_state *state = &stage->ops.items[index];
    struct op_figures *op = &figures->ops.items[index];
    double share = (double)state->turns / (double)stage->phase.sequence.count;
    op->name = state->op->name;
    op->op = state->op;
    op->figures.start_ns = figures->all.start_ns;
    op->figures.planned_ns = figures->all.planned_ns;
    op->figures.sending_ns = figures->all.sending_ns;
    op->figures.target_rate = share * figures->all.target_rate;
    tally_merge(&figures->all.tally, &op->figures.tally);
}

void lane_gather(struct lane *lane, enum gather_depth depth, struct phase_result *figures)
{
    const struct stage *stage = lane->stage;
    phase_result_init(figures, stage->phase.name, depth == GATHER_BY_OP ? stage->ops.count : 0);
    figures->background = stage->phase.background;
    figures->elastic = stage->phase.elastic;

    struct gathering gathering = {.figures = figures};
    for (unsigned i = 0; i < lane->run->workload->workers; i++) {
        gathering.crew = lane->crews[i];
        visit_worker(i, add_ledger, &gathering);
    }
    frame(&figures->all, lane, gathering.last_begun_ns);
    for (size_t i = 0; i < figures->ops.count; i++) {
        add_op(figures, stage, i);
        IGNORE(fiber_safepoint());
    }
}
