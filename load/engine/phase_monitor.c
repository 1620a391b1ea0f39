#include "load/engine/phase_monitor.h"

#include "load/report/live.h"
#include "load/result/threshold.h"

/* Stop conditions are looked at early, and then ever less often. */
#define FIRST_CHECK_NS (2 * MILLISECOND)
#define CHECK_PERIOD_NS (100 * MILLISECOND)
#define THROTTLE_PERIOD_NS (200 * MILLISECOND)

static void apply_stop(struct phase_monitor *monitor, const struct stop_condition *stop,
                       const struct problem *why)
{
    struct phase_runner *runner = monitor->runner;
    struct load_run *run = runner->run;
    bool fails = stop->then != STOP_CLEANLY;
    uint64_t drain_ns = stop->then == STOP_AND_ABORT ? 0 : run->workload->grace_ns;
    monitor->has_stopped = true;
    result_add_stop(run->result, runner->phase_run->phase.name, why->text, fails);
    run->result->outcome = MAX(run->result->outcome, fails ? OUTCOME_FAILED : OUTCOME_STOPPED);
    if (stop->ends_run)
        run_halt(run, OUTCOME_STOPPED, drain_ns);
    else
        phase_runner_stop(runner, drain_ns);
}

static void check(struct phase_monitor *monitor, const struct stop_condition *stops,
                  size_t stop_count, const struct phase_result *phases, size_t phase_count)
{
    struct problem why;
    for (size_t i = 0; i < stop_count && !monitor->has_stopped; i++)
        if (threshold_stops(stops[i].when, phases, phase_count, &why))
            apply_stop(monitor, &stops[i], &why);
}

void phase_monitor_check_stops(struct phase_monitor *monitor, const struct phase_result *so_far)
{
    const struct phase *phase = &monitor->runner->phase_run->phase;
    struct load_run *run = monitor->runner->run;
    if (run->halted)
        return;
    check(monitor, phase->stops.items, phase->stops.count, so_far, 1);
    if (phase->recorded && run->workload->stops.count > 0) {
        /* The result has room for every phase, so this one can be put after the finished ones for
         * the check. */
        struct result *result = run->result;
        result->phases.items[result->phases.count] = *so_far;
        check(monitor, run->workload->stops.items, run->workload->stops.count, result->phases.items,
              result->phases.count + 1);
    }
}

static void set_level(struct phase_runner *runner, double level)
{
    struct phase_run *phase_run = runner->phase_run;
    if (phase_run->phase.throttle.walks == THROTTLE_RATE)
        phase_run_set_rate(phase_run, level, fiber_now());
    else
        phase_run_set_concurrency(phase_run, (unsigned)level);
}

/* Those that this shard is meant to have now; 0 if the phase does not count in users. */
static unsigned users_now(const struct phase_runner *runner)
{
    const struct phase_run *phase_run = runner->phase_run;
    unsigned users = phase_run->phase.users ? phase_run_concurrency(phase_run, fiber_now()) : 0;
    unsigned failed = runner->users.failed;
    unsigned rowless = runner->users.rowless;
    users -= MIN(users, failed);
    return rowless ? MIN(users, runner->users.made - rowless - failed) : users;
}

static void show(const struct phase_runner *runner, const struct phase_result *so_far)
{
    const struct phase_run *phase_run = runner->phase_run;
    unsigned shards = runner->run->workload->shard_count;
    bool is_over = phase_run_is_stopped(phase_run) || fiber_now() >= phase_run->end_ns;
    struct live_frame frame = {
        .state = runner->run->result->outcome == OUTCOME_INTERRUPTED ? LIVE_INTERRUPTED
                 : is_over                                           ? LIVE_DRAINING
                                                                     : LIVE_RUNNING,
        .phase = &phase_run->phase,
        .so_far = so_far,
        .serial = runner->serial,
        .elapsed_ns = clock_between(phase_run->start_ns, fiber_now()),
        .left_ns =
            phase_run->end_ns == NEVER ? NEVER : clock_between(fiber_now(), phase_run->end_ns),
        .cycles = phase_run->phase.cycles == UNLIMITED
                      ? UNLIMITED
                      : (phase_run->phase.cycles + shards - 1) / shards,
        .rate = phase_run_rate(phase_run, fiber_now()) / shards,
        .concurrency = phase_run_concurrency(phase_run, fiber_now()),
        .users = users_now(runner),
    };
    live_show(runner->run->live, &frame);
}

static bool names_an_op(const struct stop_condition *stops, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (threshold_names_an_op(stops[i].when))
            return true;
    return false;
}

static enum collect_depth depth_for(const struct phase_run *phase_run)
{
    return names_an_op(phase_run->phase.stops.items, phase_run->phase.stops.count) ||
                   names_an_op(phase_run->workload->stops.items, phase_run->workload->stops.count)
               ? COLLECT_BY_OP
               : COLLECT_TOTALS;
}

static void poll_stats(struct phase_monitor *monitor)
{
    struct phase_runner *runner = monitor->runner;
    struct phase_result so_far;
    phase_runner_collect(runner, depth_for(runner->phase_run), &so_far);
    uint64_t now_ns = fiber_now(), age_ns = clock_between(runner->phase_run->start_ns, now_ns);
    if (now_ns >= monitor->next_check_ns) {
        phase_monitor_check_stops(monitor, &so_far);
        monitor->next_check_ns = now_ns + MIN(MAX(age_ns / 2, FIRST_CHECK_NS), CHECK_PERIOD_NS);
    }
    if (now_ns >= monitor->next_step_ns) {
        const struct op_stats *stats = &so_far.all.stats;
        if (runner->is_throttled)
            set_level(runner,
                      throttle_step(&monitor->throttle, stats->attempts_ok + stats->attempts_failed,
                                    stats->attempts_failed));
        runner->needs_refresh = true;
        monitor->next_step_ns = runner->is_throttled ? now_ns + THROTTLE_PERIOD_NS : NEVER;
    }
    if (now_ns >= monitor->next_frame_ns) {
        show(runner, &so_far);
        monitor->next_frame_ns = clock_after(now_ns, live_period(runner->run->live));
    }
    phase_result_release(&so_far);
}

/* A worker that stops the phase cannot wake this fiber, so it looks now and then. */
void phase_monitor_run(struct phase_monitor *monitor)
{
    struct phase_runner *runner = monitor->runner;
    while (!runner->is_done) {
        load_level_update(&monitor->level, runner, users_now(runner));
        uint64_t next_ns =
            MIN(monitor->next_check_ns, MIN(monitor->next_step_ns, monitor->next_frame_ns));
        if (runner->phase_run->has_error && !runner->run->halted) {
            run_halt(runner->run, OUTCOME_STOPPED, runner->run->workload->grace_ns);
        } else if (!monitor->is_draining &&
                   (phase_run_is_stopped(runner->phase_run) || phase_runner_has_no_users(runner))) {
            monitor->is_draining = true;
            phase_runner_stop(runner, runner->run->workload->grace_ns);
        } else if (runner->needs_refresh) {
            runner->needs_refresh = false;
            phase_runner_visit(runner, load_worker_refresh);
        } else if (fiber_now() >= runner->cut_off_ns) {
            runner->cut_off_ns = NEVER;
            scope_cancel(monitor->workers, CANCEL_SHUTDOWN);
        } else if (fiber_now() >= next_ns) {
            poll_stats(monitor);
        } else {
            uint64_t until_ns = MIN(MIN(next_ns, runner->cut_off_ns), fiber_after(CHECK_PERIOD_NS));
            IGNORE(condition_wait(&runner->changed, "the phase", until_ns));
        }
    }
    load_level_end(&monitor->level, runner);
}

void phase_monitor_begin(struct phase_monitor *monitor)
{
    struct phase_runner *runner = monitor->runner;
    const struct phase_run *phase_run = runner->phase_run;
    const struct phase *phase = &phase_run->phase;
    runner->is_throttled = phase->throttle.walks != THROTTLE_NOTHING;
    if (runner->is_throttled) {
        bool by_rate = phase->throttle.walks == THROTTLE_RATE;
        monitor->throttle =
            throttle_make(by_rate ? 5 : 1, by_rate ? phase->rate : phase->concurrency,
                          phase->throttle.most_failed);
        set_level(runner, monitor->throttle.level);
    }
    monitor->next_step_ns = runner->is_throttled ? phase_run->start_ns + THROTTLE_PERIOD_NS : NEVER;
    monitor->next_check_ns = phase->stops.count + phase_run->workload->stops.count > 0
                                 ? phase_run->start_ns + FIRST_CHECK_NS
                                 : NEVER;
    monitor->next_frame_ns = phase->background
                                 ? NEVER
                                 : clock_after(phase_run->start_ns, live_period(runner->run->live));
}
