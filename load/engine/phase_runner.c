#include "load/engine/phase_runner.h"

#include "base/memory.h"
#include "sched/runtime.h"

#include <stdlib.h>

void phase_runner_init(struct phase_runner *runner, struct load_run *run)
{
    *runner = (struct phase_runner){
        run, .series = must(calloc(run->workload->workers, sizeof *runner->series))};
    for (unsigned i = 0; i < run->workload->workers; i++)
        runner->workers[i] = load_worker_create(run->workload, run->clients);
    list_push(&run->runners, &runner->link);
}

void phase_runner_release(struct phase_runner *runner)
{
    for (unsigned i = 0; i < runner->run->workload->workers; i++)
        load_worker_destroy(runner->workers[i]);
    free(runner->series);
    link_remove(&runner->link);
}

bool phase_runner_has_no_users(const struct phase_runner *runner)
{
    const struct phase_run *phase_run = runner->phase_run;
    return runner->users.failed >= MAX(phase_run->concurrency, phase_run->phase.concurrency);
}

void phase_runner_stop(struct phase_runner *runner, uint64_t drain_ns)
{
    if (!runner->phase_run || runner->is_done)
        return;
    phase_run_stop(runner->phase_run, fiber_now());
    runner->cut_off_ns = MIN(runner->cut_off_ns, fiber_after(drain_ns));
    runner->needs_refresh = true;
    condition_broadcast(&runner->changed);
}

void run_halt(struct load_run *run, enum run_outcome outcome, uint64_t drain_ns)
{
    run->halted = true;
    run->result->outcome = MAX(run->result->outcome, outcome);
    LIST_FOR_EACH(link, &run->runners)
        phase_runner_stop(CONTAINER_OF(link, struct phase_runner, link), drain_ns);
}

void phase_runner_commit(struct phase_runner *runner, const struct phase *phase,
                         struct phase_report *report)
{
    struct load_run *run = runner->run;
    for (unsigned i = 0; i < run->workload->workers; i++) {
        if (phase->recorded)
            series_merge(&run->result->series, &runner->series[i]);
        series_release(&runner->series[i]);
    }
    if (phase->recorded) {
        result_add_phase(run->result, &report->figures);
        run->result->busiest_cpu = MAX(run->result->busiest_cpu, report->busiest_cpu);
    } else {
        phase_result_release(&report->figures);
    }
}
