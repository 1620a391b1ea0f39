#include "load/engine/setup.h"

#include "base/log.h"
#include "load/engine/phase_execute.h"

static int run_list(struct phase_runner *runner, const struct phase *phase, struct problem *failure)
{
    struct phase_report report;
    int result = phase_execute(runner, phase, &report);
    *failure = report.failure;
    phase_runner_commit(runner, phase, &report);
    return result;
}

int setup_run(struct phase_runner *runner)
{
    struct load_run *run = runner->run;
    const struct phase *setup = run->workload->setup;
    if (!setup)
        return 0;
    struct problem failure;
    TRY(run_list(runner, setup, &failure));
    if (*failure.text) {
        log_error("setup failed, so no phase runs: %s", failure.text);
        result_add_stop(run->result, setup->name, failure.text, false);
        run_halt(run, OUTCOME_FAILED, 0);
    }
    const struct lasting_user *user = user_pool_first(&runner->workers[0]->users);
    run->shared = user ? user->state.memory : NULL;
    return 0;
}

int teardown_run(struct phase_runner *runner)
{
    struct load_run *run = runner->run;
    if (!run->workload->teardown)
        return 0;
    struct problem failure;
    TRY(run_list(runner, run->workload->teardown, &failure));
    if (*failure.text)
        result_warn(run->result, "teardown_failed", "teardown may have left things behind: %s",
                    failure.text);
    return 0;
}
