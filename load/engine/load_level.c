#include "load/engine/load_level.h"

void load_level_update(struct load_level *level, const struct phase_runner *runner, unsigned users)
{
    *level = (struct load_level){fiber_now(), users, phase_run_rate(runner->phase_run, fiber_now())};
}

void load_level_end(struct load_level *level, const struct phase_runner *runner)
{
    load_level_update(level, runner, 0);
}
