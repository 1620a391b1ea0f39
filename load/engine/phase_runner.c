/* Running one phase after another. */
#include "load/engine/phase_runner.h"

#include "base/memory.h"
#include "load/engine/phase_monitor.h"
#include "sched/runtime.h"

#include <stdlib.h>

/* A stage starts this much later for each crew, so that waking them delays no op. */
#define SET_UP_NS (200 * MICROSECOND)

void lane_init(struct lane *lane, struct run *run)
{
    *lane =
        (struct lane){run, .series = must(calloc(run->workload->workers, sizeof *lane->series))};
    for (unsigned i = 0; i < run->workload->workers; i++)
        lane->crews[i] = crew_create(run->workload, &run->endpoint, run->teams);
    list_push(&run->lanes, &lane->link);
}

void lane_release(struct lane *lane)
{
    for (unsigned i = 0; i < lane->run->workload->workers; i++)
        free(lane->crews[i]);
    free(lane->series);
    link_remove(&lane->link);
}

void lane_stop(struct lane *lane, uint64_t drain_ns)
{
    if (!lane->stage || lane->is_done)
        return;
    stage_stop(lane->stage, fiber_now());
    lane->cut_off_ns = MIN(lane->cut_off_ns, fiber_after(drain_ns));
    lane->is_stale = true;
    condition_broadcast(&lane->changed);
}

void run_halt(struct run *run, enum outcome outcome, uint64_t drain_ns)
{
    run->halted = true;
    run->result->outcome = MAX(run->result->outcome, outcome);
    LIST_FOR_EACH(link, &run->lanes)
        lane_stop(CONTAINER_OF(link, struct lane, link), drain_ns);
}

void lane_keep(struct lane *lane, const struct phase *phase, struct stage_report *report)
{
    struct run *run = lane->run;
    for (unsigned i = 0; i < run->workload->workers; i++) {
        if (phase->recorded)
            series_merge(&run->result->series, &lane->series[i]);
        series_release(&lane->series[i]);
    }
    if (phase->recorded) {
        result_add_phase(run->result, &report->figures);
        run->result->busiest_cpu = MAX(run->result->busiest_cpu, report->busiest_cpu);
    } else {
        phase_result_release(&report->figures);
    }
}

/* Daemons are cancelled when the last leader has ended. */
static int lead_crews(struct lane *lane)
{
    SUPERVISOR(daemons);
    SUPERVISOR(leaders);
    for (unsigned i = 0; i < lane->run->workload->workers; i++) {
        lane->crews[i]->daemons = &daemons;
        TRY(supervisor_spawn(&leaders, "leader", crew_lead, lane->crews[i], i, PLACEMENT_PINNED));
    }
    return scope_join(&leaders.scope);
}

static int work(void *argument)
{
    struct lane *lane = argument;
    int result = fiber_sleep_until(lane->stage->start_ns);
    if (result == 0)
        result = lead_crews(lane);
    lane->is_done = true;
    condition_broadcast(&lane->changed);
    return result == -ENOMEM ? result : 0;
}

static void begin_stage(struct watch *watch, const struct phase *phase)
{
    struct lane *lane = watch->lane;
    struct run *run = lane->run;
    const struct workload *workload = run->workload;
    struct stage *stage = lane->stage = stage_create(workload, phase);
    stage->is_trial = lane->is_searching;
    for (unsigned i = 0; i < workload->workers; i++)
        ledger_init(&lane->crews[i]->ledger, stage, &lane->series[i]);

    /* Only now, so that no op waits for the set-up above. */
    stage_start(stage, clock_now() + workload->workers * SET_UP_NS);
    lane->serial++;
    lane->is_done = lane->is_stale = false;
    lane->cut_off_ns = clock_after(stage->end_ns, workload->grace_ns);
    if (phase->recorded && run->epoch_ns == 0)
        run->epoch_ns = stage->start_ns;

    watch_begin(watch);
    for (unsigned i = 0; i < workload->workers; i++) {
        bookmark_init(&lane->crews[i]->bookmark, stage, i);
        lane->crews[i]->ledger.epoch_ns = run->epoch_ns ? run->epoch_ns : stage->start_ns;
    }
}

static void end_stage(struct watch *watch, struct stage_report *report)
{
    struct lane *lane = watch->lane;
    struct stage *stage = lane->stage;
    lane->is_done = true;
    ledger_add_backlog(&lane->crews[0]->ledger, clock_now());
    lane_gather(lane, GATHER_BY_OP, &report->figures);
    if (stage->has_error) {
        result_add_stop(lane->run->result, stage->phase.name, stage->error.text, false);
        run_halt(lane->run, OUTCOME_STOPPED, lane->run->workload->grace_ns);
    }
    watch_check_stops(watch, &report->figures);

    report->overdue = 0;
    for (unsigned i = 0; i < lane->run->workload->workers; i++) {
        report->overdue += lane->crews[i]->ledger.overdue;
        ledger_release(&lane->crews[i]->ledger);
    }
    lane->stage = NULL;
    stage_destroy(stage);
}

static int supervise(struct watch *watch)
{
    SCOPE(phase, SCOPE_SUPERVISE, NEVER);
    TRY(scope_spawn(&phase, "crews", work, watch->lane, &watch->crews));
    watch_keep(watch);
    return scope_join(&phase);
}

int lane_run(struct lane *lane, const struct phase *phase, struct stage_report *report)
{
    unsigned workers = lane->run->workload->workers;
    uint64_t busy_before_ns[MAX_WORKERS], began_ns = clock_now();
    for (unsigned i = 0; i < workers; i++)
        busy_before_ns[i] = runtime_busy_ns(i);

    struct watch watch = {.lane = lane};
    begin_stage(&watch, phase);
    int result = supervise(&watch);

    report->busiest_cpu = 0;
    for (unsigned i = 0; i < workers; i++) {
        double cpu =
            (double)(runtime_busy_ns(i) - busy_before_ns[i]) / (double)(clock_now() - began_ns);
        report->busiest_cpu = MAX(report->busiest_cpu, cpu);
    }
    end_stage(&watch, report);
    return result;
}
