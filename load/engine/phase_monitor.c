#include "load/engine/phase_monitor.h"

#include "load/report/live.h"
#include "load/result/threshold.h"

/* Stop conditions are looked at early, and then ever less often. */
#define FIRST_LOOK_NS (2 * MILLISECOND)
#define LOOK_PERIOD_NS (100 * MILLISECOND)
#define THROTTLE_PERIOD_NS (200 * MILLISECOND)

static void trip(struct watch *watch, const struct stop_condition *stop, const struct problem *why)
{
    struct lane *lane = watch->lane;
    struct run *run = lane->run;
    bool fails = stop->then != STOP_CLEANLY;
    uint64_t drain_ns = stop->then == STOP_AND_ABORT ? 0 : run->workload->grace_ns;
    watch->has_tripped = true;
    result_add_stop(run->result, lane->stage->phase.name, why->text, fails);
    run->result->outcome = MAX(run->result->outcome, fails ? OUTCOME_FAILED : OUTCOME_STOPPED);
    if (stop->ends_run)
        run_halt(run, OUTCOME_STOPPED, drain_ns);
    else
        lane_stop(lane, drain_ns);
}

static void check(struct watch *watch, const struct stop_condition *stops, size_t stop_count,
                  const struct phase_result *phases, size_t phase_count)
{
    struct problem why;
    for (size_t i = 0; i < stop_count && !watch->has_tripped; i++)
        if (criterion_trips(stops[i].when, phases, phase_count, &why))
            trip(watch, &stops[i], &why);
}

void watch_check_stops(struct watch *watch, const struct phase_result *so_far)
{
    const struct phase *phase = &watch->lane->stage->phase;
    struct run *run = watch->lane->run;
    if (run->halted)
        return;
    check(watch, phase->stops.items, phase->stops.count, so_far, 1);
    if (phase->recorded && run->workload->stops.count > 0) {
        /* The result has room for every phase, so this one can stand behind the others. */
        struct result *result = run->result;
        result->phases.items[result->phases.count] = *so_far;
        check(watch, run->workload->stops.items, run->workload->stops.count, result->phases.items,
              result->phases.count + 1);
    }
}

static void set_level(struct lane *lane, double level)
{
    struct stage *stage = lane->stage;
    if (stage->phase.throttle.walks == THROTTLE_RATE)
        stage_set_rate(stage, level, fiber_now());
    else
        stage->concurrency = (unsigned)level;
}

static void show(const struct lane *lane, const struct phase_result *so_far)
{
    const struct stage *stage = lane->stage;
    unsigned shards = lane->run->workload->shard_count;
    bool is_over = stage_is_stopped(stage) || fiber_now() >= stage->end_ns;
    struct live_frame frame = {
        .state = lane->run->result->outcome == OUTCOME_INTERRUPTED ? LIVE_INTERRUPTED
                 : is_over                                         ? LIVE_DRAINING
                                                                   : LIVE_RUNNING,
        .phase = &stage->phase,
        .so_far = so_far,
        .serial = lane->serial,
        .elapsed_ns = clock_between(stage->start_ns, fiber_now()),
        .left_ns = stage->end_ns == NEVER ? NEVER : clock_between(fiber_now(), stage->end_ns),
        .cycles = stage->phase.cycles == UNLIMITED ? UNLIMITED
                                                   : (stage->phase.cycles + shards - 1) / shards,
        .rate = stage_rate(stage, fiber_now()) / shards,
        .concurrency = stage->concurrency,
    };
    live_show(lane->run->live, &frame);
}

static bool names_an_op(const struct stop_condition *stops, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (criterion_names_an_op(stops[i].when))
            return true;
    return false;
}

static enum gather_depth depth_for(const struct stage *stage)
{
    return names_an_op(stage->phase.stops.items, stage->phase.stops.count) ||
                   names_an_op(stage->workload->stops.items, stage->workload->stops.count)
               ? GATHER_BY_OP
               : GATHER_TOTALS;
}

static void look(struct watch *watch)
{
    struct lane *lane = watch->lane;
    struct phase_result so_far;
    lane_gather(lane, depth_for(lane->stage), &so_far);
    uint64_t now_ns = fiber_now(), age_ns = clock_between(lane->stage->start_ns, now_ns);
    if (now_ns >= watch->next_look_ns) {
        watch_check_stops(watch, &so_far);
        watch->next_look_ns = now_ns + MIN(MAX(age_ns / 2, FIRST_LOOK_NS), LOOK_PERIOD_NS);
    }
    if (now_ns >= watch->next_step_ns) {
        const struct tally *tally = &so_far.all.tally;
        if (lane->is_throttled)
            set_level(lane,
                      throttle_step(&watch->throttle, tally->attempts_ok + tally->attempts_failed,
                                    tally->attempts_failed));
        lane->is_stale = true;
        watch->next_step_ns = lane->is_throttled ? now_ns + THROTTLE_PERIOD_NS : NEVER;
    }
    if (now_ns >= watch->next_frame_ns) {
        show(lane, &so_far);
        watch->next_frame_ns = clock_after(now_ns, live_period(lane->run->live));
    }
    phase_result_release(&so_far);
}

/* A worker that stops the stage for an error cannot wake this fiber, so it looks now and then. */
void watch_keep(struct watch *watch)
{
    struct lane *lane = watch->lane;
    while (!lane->is_done) {
        uint64_t next_ns = MIN(watch->next_look_ns, MIN(watch->next_step_ns, watch->next_frame_ns));
        if (lane->stage->has_error && !lane->run->halted) {
            run_halt(lane->run, OUTCOME_STOPPED, lane->run->workload->grace_ns);
        } else if (lane->is_stale) {
            lane->is_stale = false;
            lane_visit(lane, crew_refresh);
        } else if (fiber_now() >= lane->cut_off_ns) {
            lane->cut_off_ns = NEVER;
            scope_cancel(watch->crews, CANCEL_SHUTDOWN);
        } else if (fiber_now() >= next_ns) {
            look(watch);
        } else {
            uint64_t until_ns = MIN(MIN(next_ns, lane->cut_off_ns), fiber_after(LOOK_PERIOD_NS));
            IGNORE(condition_wait(&lane->changed, "the phase", until_ns));
        }
    }
}

void watch_begin(struct watch *watch)
{
    struct lane *lane = watch->lane;
    const struct stage *stage = lane->stage;
    const struct phase *phase = &stage->phase;
    lane->is_throttled = phase->throttle.walks != THROTTLE_NOTHING;
    if (lane->is_throttled) {
        bool by_rate = phase->throttle.walks == THROTTLE_RATE;
        watch->throttle = throttle_make(by_rate ? 5 : 1, by_rate ? phase->rate : phase->concurrency,
                                        phase->throttle.most_failed);
        set_level(lane, watch->throttle.level);
    }
    watch->next_step_ns = lane->is_throttled ? stage->start_ns + THROTTLE_PERIOD_NS : NEVER;
    watch->next_look_ns = phase->stops.count + stage->workload->stops.count > 0
                              ? stage->start_ns + FIRST_LOOK_NS
                              : NEVER;
    watch->next_frame_ns =
        phase->background ? NEVER : clock_after(stage->start_ns, live_period(lane->run->live));
}
