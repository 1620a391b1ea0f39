/* Merges the workers' records into a phase's result. Each worker adds its own record on its own
 * thread, so no lock is needed. */
#include "load/engine/phase_runner.h"

struct collector {
    const struct load_worker *worker;
    struct phase_result *figures;
    uint64_t last_begun_ns;
};

/* If memory is out it retries: a worker that missed a change would hang the run. */
static void visit_worker(unsigned worker_index, int (*visit)(void *), void *argument)
{
    SHIELD(visiting);
    SUPERVISOR(visitor);
    while (supervisor_spawn(&visitor, "visit", visit, argument, worker_index, PLACEMENT_PINNED) < 0)
        IGNORE(fiber_sleep_until(fiber_after(MILLISECOND)));
    IGNORE(scope_join(&visitor.scope));
}

void phase_runner_visit(struct phase_runner *runner, int (*visit)(void *worker))
{
    for (unsigned i = 0; i < runner->run->workload->workers; i++)
        visit_worker(i, visit, runner->workers[i]);
}

/* There may be thousands of ops, and those in flight must not wait for them all. */
static int add_recorder(void *argument)
{
    struct collector *collector = argument;
    const struct recorder *recorder = &collector->worker->recorder;
    struct phase_result *figures = collector->figures;
    for (size_t i = 0; i < recorder->phase_run->ops.count; i++) {
        if (!recorder->stats[i] ||
            (!figures->ops.count && op_is_group(recorder->phase_run->ops.items[i].op)))
            continue;
        op_stats_merge(figures->ops.count ? &figures->ops.items[i].figures.stats
                                          : &figures->all.stats,
                       recorder->stats[i]);
        IGNORE(fiber_safepoint());
    }
    if (recorder->stanzas)
        op_stats_merge(&figures->all.stats, recorder->stanzas);
    journey_list_merge(&figures->journeys, &recorder->journeys);
    figures->ran_short |= collector->worker->ran_short;
    collector->last_begun_ns = MAX(collector->last_begun_ns, recorder->last_begun_ns);
    return 0;
}

/* The mean rate that was asked of this shard. */
static double target_rate(const struct phase_run *phase_run, uint64_t planned_ns)
{
    const struct schedule *schedule = &phase_run->schedule;
    if (!phase_is_paced(&phase_run->phase) || phase_run->phase.replay)
        return 0;
    double rate = phase_run->phase.rate;
    bool is_constant = schedule->later.start_ns == phase_run->start_ns &&
                       schedule->later.rate == schedule->earlier.rate;
    if (!is_constant && planned_ns > 0)
        rate = schedule_position_at(schedule, phase_run->start_ns + planned_ns) *
               phase_run_unit_size(phase_run) * SECOND / (double)planned_ns;
    return rate / phase_run->workload->shard_count;
}

static void frame(struct period_stats *figures, const struct phase_runner *runner,
                  uint64_t last_begun_ns)
{
    const struct phase_run *phase_run = runner->phase_run;
    figures->start_ns = clock_between(runner->workers[0]->recorder.epoch_ns, phase_run->start_ns);
    figures->planned_ns = phase_run_planned_time(phase_run, runner->is_done ? NEVER : fiber_now());
    figures->target_rate = target_rate(phase_run, figures->planned_ns);
    /* A flow keeps its rate if its stanzas begin on time, however long their later steps pause. */
    if (phase_run->phase.flow && figures->target_rate > 0)
        figures->sending_ns =
            MAX(figures->planned_ns, clock_between(phase_run->start_ns, last_begun_ns));
}

static void add_op(struct phase_result *figures, const struct phase_run *phase_run, size_t index)
{
    const struct op_state *state = &phase_run->ops.items[index];
    struct per_op_stats *op = &figures->ops.items[index];
    double share = (double)state->occurrences / (double)phase_run->phase.sequence.count;
    op->name = state->op->name;
    op->op = state->op;
    op->figures.start_ns = figures->all.start_ns;
    op->figures.planned_ns = figures->all.planned_ns;
    op->figures.sending_ns = figures->all.sending_ns;
    op->figures.target_rate = share * figures->all.target_rate;
    op->is_group = op_is_group(state->op);
    if (!op->is_group)
        op_stats_merge(&figures->all.stats, &op->figures.stats);
}

void phase_runner_collect(struct phase_runner *runner, enum collect_depth depth,
                          struct phase_result *figures)
{
    const struct phase_run *phase_run = runner->phase_run;
    phase_result_init(figures, phase_run->phase.name,
                      depth == COLLECT_BY_OP ? phase_run->ops.count : 0);
    figures->background = phase_run->phase.background;
    figures->elastic = phase_run->phase.elastic;

    struct collector collector = {.figures = figures};
    for (unsigned i = 0; i < runner->run->workload->workers; i++) {
        collector.worker = runner->workers[i];
        visit_worker(i, add_recorder, &collector);
    }
    frame(&figures->all, runner, collector.last_begun_ns);
    for (size_t i = 0; i < figures->ops.count; i++) {
        add_op(figures, phase_run, i);
        IGNORE(fiber_safepoint());
    }
}
