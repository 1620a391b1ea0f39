#include "load/admin/controls.h"

#include "load/engine/phase_runner.h"

#include <math.h>

#define HIGHEST_RATE 1e9
#define HIGHEST_CONCURRENCY 1e6

static bool is_running(const struct lane *lane)
{
    return lane->stage && !lane->is_done && !stage_is_stopped(lane->stage) &&
           fiber_now() < lane->stage->end_ns;
}

struct controls controls_get(const struct lane *lane)
{
    if (!is_running(lane))
        return (struct controls){0};
    const struct stage *stage = lane->stage;
    return (struct controls){stage->phase.name, stage_rate(stage, fiber_now()), stage->concurrency};
}

static int take_over(struct lane *lane, struct problem *problem)
{
    if (!is_running(lane))
        return problem_set(problem, -EPERM, "no phase is running");
    if (lane->is_searching)
        return problem_set(problem, -EPERM, "--find-max is choosing the load");
    lane->is_throttled = false;
    lane->is_stale = true;
    condition_broadcast(&lane->changed);
    return 0;
}

int controls_set_rate(struct lane *lane, double rate, struct problem *problem)
{
    if (!(rate > 0 && rate <= HIGHEST_RATE))
        return problem_set(problem, -EINVAL, "the rate must be above 0 and at most 1G");
    if (is_running(lane) && !phase_is_paced(&lane->stage->phase))
        return problem_set(
            problem, -EPERM,
            "this phase is a closed loop, which has no rate: change its concurrency");
    TRY(take_over(lane, problem));
    stage_set_rate(lane->stage, rate, fiber_now());
    return 0;
}

int controls_set_concurrency(struct lane *lane, double concurrency, struct problem *problem)
{
    if (!(concurrency >= 1 && concurrency <= HIGHEST_CONCURRENCY) ||
        concurrency != floor(concurrency))
        return problem_set(problem, -EINVAL, "the concurrency must be a whole number from 1 to 1M");
    TRY(take_over(lane, problem));
    lane->stage->concurrency = (unsigned)concurrency;
    return 0;
}
