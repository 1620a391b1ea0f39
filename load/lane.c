/* Running one phase, and watching over it. */
#include "load/run.h"

#include "base/memory.h"
#include "load/criterion.h"
#include "load/live.h"
#include "load/throttle.h"
#include "sched/runtime.h"

#include <stdlib.h>

/* A stage starts this much later for each crew, so that waking them delays no op. */
#define SET_UP_NS (200 * MICROSECOND)

/* Stop conditions are looked at early, and then ever less often. */
#define FIRST_LOOK_NS (2 * MILLISECOND)
#define LOOK_PERIOD_NS (100 * MILLISECOND)
#define THROTTLE_PERIOD_NS (200 * MILLISECOND)

struct watch {
    struct lane *lane;
    struct scope *crews; /* while they work */
    struct throttle throttle;
    uint64_t next_look_ns, next_step_ns, next_frame_ns;
    bool has_tripped;
};

void lane_init(struct lane *lane, struct run *run)
{
    *lane = (struct lane){run, .series = must(calloc(run->workload->workers, sizeof *lane->series))};
    for (unsigned i = 0; i < run->workload->workers; i++)
        lane->crews[i] = crew_create(run->workload, run->teams);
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
        series_clear(&lane->series[i]);
    }
    if (phase->recorded) {
        result_add_phase(run->result, &report->figures);
        run->result->busiest_cpu = MAX(run->result->busiest_cpu, report->busiest_cpu);
    } else {
        phase_result_release(&report->figures);
    }
}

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

static void check_stops(struct watch *watch, const struct phase_result *so_far)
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

static void look(struct watch *watch)
{
    struct lane *lane = watch->lane;
    struct phase_result *so_far = must(malloc(sizeof *so_far)); /* too large for a fiber's stack */
    lane_gather(lane, so_far);
    uint64_t now_ns = fiber_now(), age_ns = clock_between(lane->stage->start_ns, now_ns);
    if (now_ns >= watch->next_look_ns) {
        check_stops(watch, so_far);
        watch->next_look_ns = now_ns + MIN(MAX(age_ns / 2, FIRST_LOOK_NS), LOOK_PERIOD_NS);
    }
    if (now_ns >= watch->next_step_ns) {
        const struct tally *tally = &so_far->all.tally;
        if (lane->is_throttled)
            set_level(lane,
                      throttle_step(&watch->throttle, tally->attempts_ok + tally->attempts_failed,
                                    tally->attempts_failed));
        lane->is_stale = true;
        watch->next_step_ns = lane->is_throttled ? now_ns + THROTTLE_PERIOD_NS : NEVER;
    }
    if (now_ns >= watch->next_frame_ns) {
        show(lane, so_far);
        watch->next_frame_ns = clock_after(now_ns, live_period(lane->run->live));
    }
    phase_result_release(so_far);
    free(so_far);
}

/* A worker that stops the stage for an error cannot wake this fiber, so it looks now and then. */
static void keep_watch(struct watch *watch)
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
    struct stage *stage = lane->stage =
        stage_create(workload, phase, clock_now() + workload->workers * SET_UP_NS);
    lane->serial++;
    lane->is_done = lane->is_stale = false;
    lane->cut_off_ns = clock_after(stage->end_ns, workload->grace_ns);
    lane->is_throttled = phase->throttle.walks != THROTTLE_NOTHING;
    if (phase->recorded && run->epoch_ns == 0)
        run->epoch_ns = stage->start_ns;

    if (lane->is_throttled) {
        bool by_rate = phase->throttle.walks == THROTTLE_RATE;
        watch->throttle = throttle_make(by_rate ? 5 : 1, by_rate ? phase->rate : phase->concurrency,
                                        phase->throttle.most_failed);
        set_level(lane, watch->throttle.level);
    }
    watch->next_step_ns = lane->is_throttled ? stage->start_ns + THROTTLE_PERIOD_NS : NEVER;
    watch->next_look_ns =
        phase->stops.count + workload->stops.count > 0 ? stage->start_ns + FIRST_LOOK_NS : NEVER;
    watch->next_frame_ns =
        phase->background ? NEVER : clock_after(stage->start_ns, live_period(run->live));

    for (unsigned i = 0; i < workload->workers; i++) {
        bookmark_init(&lane->crews[i]->bookmark, stage, i);
        ledger_init(&lane->crews[i]->ledger, stage, run->epoch_ns ? run->epoch_ns : stage->start_ns,
                    &lane->series[i]);
    }
}

static void end_stage(struct watch *watch, struct stage_report *report)
{
    struct lane *lane = watch->lane;
    struct stage *stage = lane->stage;
    lane->is_done = true;
    ledger_add_backlog(&lane->crews[0]->ledger, clock_now());
    lane_gather(lane, &report->figures);
    if (stage->has_error) {
        result_add_stop(lane->run->result, stage->phase.name, stage->error.text, false);
        run_halt(lane->run, OUTCOME_STOPPED, lane->run->workload->grace_ns);
    }
    check_stops(watch, &report->figures);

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
    keep_watch(watch);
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
