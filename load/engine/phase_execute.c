#include "load/engine/phase_execute.h"

#include "load/engine/phase_monitor.h"
#include "load/engine/replay_result.h"
#include "sched/runtime.h"

/* A phase starts this much later for each worker, so that waking them delays no op. */
#define SET_UP_NS (200 * MICROSECOND)

/* Daemons are cancelled when the last dispatcher has ended. */
static int run_dispatchers(struct phase_runner *runner)
{
    SUPERVISOR(daemons);
    SUPERVISOR(dispatchers);
    for (unsigned i = 0; i < runner->run->workload->workers; i++) {
        runner->workers[i]->daemons = &daemons;
        TRY(supervisor_spawn(&dispatchers, "dispatcher", load_worker_dispatch, runner->workers[i],
                             i, PLACEMENT_PINNED));
    }
    return scope_join(&dispatchers.scope);
}

static int work(void *argument)
{
    struct phase_runner *runner = argument;
    int result = fiber_sleep_until(runner->phase_run->start_ns);
    if (result == 0)
        result = run_dispatchers(runner);
    runner->is_done = true;
    condition_broadcast(&runner->changed);
    return result == -ENOMEM ? result : 0;
}

static void adopt_users(struct phase_runner *runner, const struct phase *phase)
{
    if (runner->user_group == phase->user_group)
        return;
    runner->user_group = phase->user_group;
    runner->users.made = runner->users.failed = runner->users.rowless = 0;
    for (unsigned i = 0; i < runner->run->workload->workers; i++)
        user_pool_clear(&runner->workers[i]->users);
}

static void tell_of_failed_users(struct phase_runner *runner)
{
    const struct phase_run *phase_run = runner->phase_run;
    struct load_run *run = runner->run;
    if (runner->users.failed == 0 || !phase_run->has_failure)
        return;
    unsigned began = runner->users.made - runner->users.rowless;
    result_warn(run->result, "once_failed",
                "`once` failed for %u of the %u users of phase %s, who ran no stanza: %s",
                runner->users.failed, began, phase_run->phase.name, phase_run->failure.text);
    if (runner->users.failed < began)
        return;
    result_add_stop(run->result, phase_run->phase.name, "`once` failed for every user", false);
    run_halt(run, OUTCOME_FAILED, run->workload->grace_ns);
}

static void begin_phase(struct phase_monitor *monitor, const struct phase *phase)
{
    struct phase_runner *runner = monitor->runner;
    struct load_run *run = runner->run;
    const struct workload *workload = run->workload;
    struct phase_run *phase_run = runner->phase_run = phase_run_create(workload, phase);
    phase_run->is_trial = runner->is_searching;
    phase_run->users = &runner->users;
    phase_run->shared = run->shared;
    adopt_users(runner, phase);
    for (unsigned i = 0; i < workload->workers; i++)
        recorder_init(&runner->workers[i]->recorder, phase_run, &runner->series[i]);

    /* Only now, so that no op waits for the set-up above. */
    phase_run_start(phase_run, clock_now() + workload->workers * SET_UP_NS);
    runner->serial++;
    runner->is_done = runner->needs_refresh = false;
    runner->cut_off_ns = clock_after(phase_run->end_ns, workload->grace_ns);
    if (phase->recorded && run->epoch_ns == 0)
        run->epoch_ns = phase_run->start_ns;

    phase_monitor_begin(monitor);
    for (unsigned i = 0; i < workload->workers; i++) {
        schedule_cursor_init(&runner->workers[i]->cursor, phase_run, i,
                             runner->workers[i]->users.failed);
        runner->workers[i]->recorder.epoch_ns = run->epoch_ns ? run->epoch_ns : phase_run->start_ns;
    }
}

static void end_phase(struct phase_monitor *monitor, struct phase_report *report)
{
    struct phase_runner *runner = monitor->runner;
    struct phase_run *phase_run = runner->phase_run;
    runner->is_done = true;
    if (phase_run->phase.replay)
        replay_end_phase(runner);
    else
        recorder_add_backlog(&runner->workers[0]->recorder, clock_now());
    phase_runner_collect(runner, COLLECT_BY_OP, &report->figures);
    if (phase_run->phase.replay)
        replay_settle_figures(&report->figures);
    if (phase_run->has_error) {
        result_add_stop(runner->run->result, phase_run->phase.name, phase_run->error.text, false);
        run_halt(runner->run, OUTCOME_STOPPED, runner->run->workload->grace_ns);
    }
    /* A trial that was cut short says nothing of the server, nor would those after it. */
    if (phase_run->is_trial && phase_run->is_out_of_rows) {
        result_add_stop(runner->run->result, phase_run->phase.name,
                        "the unique rows ran out before the search had ended", false);
        run_halt(runner->run, OUTCOME_FAILED, runner->run->workload->grace_ns);
    }
    phase_monitor_check_stops(monitor, &report->figures);
    tell_of_failed_users(runner);
    report->failure = phase_run->failure;

    report->overdue = 0;
    for (unsigned i = 0; i < runner->run->workload->workers; i++) {
        report->overdue += runner->workers[i]->recorder.overdue;
        recorder_release(&runner->workers[i]->recorder);
    }
    runner->phase_run = NULL;
    phase_run_destroy(phase_run);
}

static int supervise(struct phase_monitor *monitor)
{
    SCOPE(phase, SCOPE_SUPERVISE, NEVER);
    TRY(scope_spawn(&phase, "workers", work, monitor->runner, &monitor->workers));
    phase_monitor_run(monitor);
    return scope_join(&phase);
}

int phase_execute(struct phase_runner *runner, const struct phase *phase,
                  struct phase_report *report)
{
    unsigned workers = runner->run->workload->workers;
    uint64_t busy_before_ns[MAX_WORKERS], began_ns = clock_now();
    for (unsigned i = 0; i < workers; i++)
        busy_before_ns[i] = runtime_busy_ns(i);

    struct phase_monitor monitor = {.runner = runner};
    begin_phase(&monitor, phase);
    int result = supervise(&monitor);

    report->busiest_cpu = 0;
    for (unsigned i = 0; i < workers; i++) {
        double cpu =
            (double)(runtime_busy_ns(i) - busy_before_ns[i]) / (double)(clock_now() - began_ns);
        report->busiest_cpu = MAX(report->busiest_cpu, cpu);
    }
    end_phase(&monitor, report);
    return result;
}
