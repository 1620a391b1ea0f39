#include "load/engine/load_level.h"

#include "metrics/metric.h"

static double shard_rate(const struct phase_run *phase_run, uint64_t at_ns)
{
    return phase_run_rate(phase_run, at_ns) / phase_run->workload->shard_count;
}

/* Covers the time since the last call. The rate in the middle of it is the mean of a ramp. */
static void record(struct load_level *level, const struct phase_runner *runner)
{
    const struct phase_run *phase_run = runner->phase_run;
    uint64_t from_ns = level->recorded_ns, to_ns = phase_run_planned_time(phase_run, fiber_now());
    if (!phase_run->phase.recorded || runner->is_searching || to_ns <= from_ns)
        return;
    uint64_t start_ns = clock_between(runner->run->epoch_ns, phase_run->start_ns);
    double rate = shard_rate(phase_run, phase_run->start_ns + (from_ns + to_ns) / 2);
    if (level->users > 0 || rate > 0)
        series_record_load(&runner->run->result->series, start_ns + from_ns, start_ns + to_ns,
                           level->users, rate);
    level->recorded_ns = to_ns;
}

static void export(struct load_level *level, const struct phase_run *phase_run, double rate)
{
    if (!phase_run->workload->admin)
        return;
    if (!level->users_gauge) {
        level->users_gauge = METRIC_OPEN(METRIC_LOAD_USERS, phase_run->phase.name);
        level->rate_gauge = METRIC_OPEN(METRIC_LOAD_TARGET_RATE, phase_run->phase.name);
    }
    metric_set(level->users_gauge, level->users);
    metric_set(level->rate_gauge, rate);
}

void load_level_update(struct load_level *level, const struct phase_runner *runner, unsigned users)
{
    const struct phase_run *phase_run = runner->phase_run;
    uint64_t now_ns = MAX(fiber_now(), phase_run->start_ns);
    bool is_over = phase_run_is_stopped(phase_run) || now_ns >= phase_run->end_ns;
    record(level, runner);
    level->users = users;
    export(level, phase_run, is_over ? 0 : shard_rate(phase_run, now_ns));
}

void load_level_end(struct load_level *level, const struct phase_runner *runner)
{
    record(level, runner);
    level->users = 0;
    export(level, runner->phase_run, 0);
}
