#include "load/admin/controls.h"

#include "load/engine/phase_runner.h"

#include <math.h>

#define HIGHEST_RATE 1e9
#define HIGHEST_CONCURRENCY 1e6

static bool is_running(const struct phase_runner *runner)
{
    return runner->phase_run && !runner->is_done && !phase_run_is_stopped(runner->phase_run) &&
           fiber_now() < runner->phase_run->end_ns;
}

struct controls controls_get(const struct phase_runner *runner)
{
    if (!is_running(runner))
        return (struct controls){0};
    const struct phase_run *phase_run = runner->phase_run;
    return (struct controls){phase_run->phase.name, phase_run_rate(phase_run, fiber_now()),
                             phase_run_concurrency(phase_run, fiber_now())};
}

static void record(const struct phase_runner *runner, const char *control, double value)
{
    const struct phase *phase = &runner->phase_run->phase;
    if (phase->recorded)
        result_add_control(
            runner->run->result,
            (struct control_change){clock_between(runner->run->epoch_ns, fiber_now()), phase->name,
                                    control, value});
}

static int take_over(struct phase_runner *runner, struct problem *problem)
{
    if (!is_running(runner))
        return problem_set(problem, -EPERM, "no phase is running");
    if (runner->is_searching)
        return problem_set(problem, -EPERM, "--find-max is choosing the load");
    runner->is_throttled = false;
    runner->needs_refresh = true;
    condition_broadcast(&runner->changed);
    return 0;
}

int controls_set_rate(struct phase_runner *runner, double rate, struct problem *problem)
{
    if (!(rate > 0 && rate <= HIGHEST_RATE))
        return problem_set(problem, -EINVAL, "the rate must be above 0 and at most 1G");
    if (is_running(runner) && runner->phase_run->phase.replay)
        return problem_set(problem, -EPERM, "a replay takes its times from the log");
    if (is_running(runner) && !phase_is_paced(&runner->phase_run->phase))
        return problem_set(
            problem, -EPERM,
            "this phase is a closed loop, which has no rate: change its concurrency");
    TRY(take_over(runner, problem));
    phase_run_set_rate(runner->phase_run, rate, fiber_now());
    record(runner, "rate", rate);
    return 0;
}

int controls_set_concurrency(struct phase_runner *runner, double concurrency,
                             struct problem *problem)
{
    if (!(concurrency >= 1 && concurrency <= HIGHEST_CONCURRENCY) ||
        concurrency != floor(concurrency))
        return problem_set(problem, -EINVAL, "the concurrency must be a whole number from 1 to 1M");
    TRY(take_over(runner, problem));
    phase_run_set_concurrency(runner->phase_run, (unsigned)concurrency);
    record(runner, "concurrency", concurrency);
    return 0;
}
