#include "load/run.h"

#include "base/log.h"
#include "base/memory.h"
#include "load/admin/server.h"
#include "load/engine/phase_execute.h"
#include "load/engine/replay_result.h"
#include "load/engine/search.h"
#include "load/engine/setup.h"
#include "load/model/observer.h"
#include "load/model/replay.h"
#include "load/report/live.h"
#include "load/report/warnings.h"
#include "sched/runtime.h"
#include "sched/signals.h"

#include <sys/prctl.h>

#define LONGEST_DRAIN_NS (2 * SECOND)
#define LATE_START_NS (100 * MILLISECOND)

struct engine {
    struct load_run run;
    struct signals signals;
    struct load_admin *admin;
    struct phase_runner *runners; /* the foreground's, setup's, and then one for each phase */
    size_t runner_count;
    struct condition interrupted;
};

struct background {
    struct phase_runner *runner;
    const struct phase *phase;
};

static int await_signals(void *argument)
{
    struct engine *engine = argument;
    uint64_t drain_ns = MIN(engine->run.workload->grace_ns, LONGEST_DRAIN_NS);
    for (; signals_wait(&engine->signals, NEVER) > 0; drain_ns = 0) {
        run_halt(&engine->run, OUTCOME_INTERRUPTED, drain_ns);
        condition_broadcast(&engine->interrupted);
    }
    return 0;
}

static int serve_admin(void *argument)
{
    struct engine *engine = argument;
    return load_admin_serve(engine->admin, engine->runners);
}

static void await_start(struct engine *engine)
{
    struct load_run *run = &engine->run;
    uint64_t start_at_ns = run->workload->start_at_ns, wall_ns = clock_read(CLOCK_REALTIME);
    if (start_at_ns == 0)
        return;
    if (wall_ns > start_at_ns + LATE_START_NS)
        run->result->started_late_ns = wall_ns - start_at_ns;
    uint64_t start_ns = clock_after(clock_now(), clock_between(wall_ns, start_at_ns));
    while (!run->halted && fiber_now() < start_ns) {
        uint64_t frame_ns = fiber_after(live_period(run->live));
        live_show(run->live, &(struct live_frame){.state = LIVE_WAITING,
                                                  .phase = run->workload->phases.items,
                                                  .left_ns = start_ns - fiber_now()});
        IGNORE(condition_wait(&engine->interrupted, "the start", MIN(start_ns, frame_ns)));
    }
}

static int run_phase(struct phase_runner *runner, const struct phase *phase)
{
    struct phase_report report;
    int result = phase_execute(runner, phase, &report);
    phase_runner_commit(runner, phase, &report);
    return result;
}

static int run_in_background(void *argument)
{
    const struct background *background = argument;
    return background->runner->run->halted ? 0 : run_phase(background->runner, background->phase);
}

static int start_phase(struct engine *engine, const struct phase *phase,
                       struct background *background)
{
    const struct workload *workload = engine->run.workload;
    if (!phase->background)
        return workload->finds_max && phase == workload_last_phase(workload)
                   ? search_max_rate(engine->runners, phase)
                   : run_phase(engine->runners, phase);
    *background = (struct background){&engine->runners[engine->runner_count++], phase};
    phase_runner_init(background->runner, &engine->run);
    return scope_spawn(scope_current(), "background phase", run_in_background, background, NULL);
}

/* Background phases that are listed last start with the last of the others, or they never would. */
static size_t phase_in_turn(const struct workload *workload, size_t turn)
{
    size_t last = workload->phases.count - 1;
    while (workload->phases.items[last].background)
        last--;
    if (turn < last)
        return turn;
    return turn + 1 < workload->phases.count ? turn + 1 : last;
}

static int run_phases(struct engine *engine)
{
    struct load_run *run = &engine->run;
    const struct workload *workload = run->workload;
    ARENA(arena, 256);
    struct background *backgrounds =
        must(arena_array(&arena, workload->phases.count, sizeof *backgrounds));

    SCOPE(phases, SCOPE_SUPERVISE, NEVER);
    int result = 0;
    for (size_t turn = 0; turn < workload->phases.count && result == 0 && !run->halted; turn++)
        result = start_phase(engine, &workload->phases.items[phase_in_turn(workload, turn)],
                             &backgrounds[turn]);
    run_halt(run, OUTCOME_COMPLETED, workload->grace_ns);
    int joined = scope_join(&phases);
    return result < 0 ? result : joined;
}

/* Setup comes before the wait for --start-at, so that it makes no shard late. */
static int run_between_lists(struct engine *engine)
{
    struct phase_runner *runner = &engine->runners[engine->runner_count++];
    phase_runner_init(runner, &engine->run);
    int result = setup_run(runner);
    if (result == 0) {
        await_start(engine);
        result = run_phases(engine);
    }
    int cleaned = teardown_run(runner);
    return result < 0 ? result : cleaned;
}

static int run_supervised(struct engine *engine)
{
    SUPERVISOR(clients);
    engine->run.clients = &clients;
    phase_runner_init(&engine->runners[engine->runner_count++], &engine->run);

    SCOPE(run, SCOPE_SUPERVISE, NEVER);
    TRY(scope_spawn(&run, "signals", await_signals, engine, NULL));
    if (engine->admin)
        TRY(scope_spawn(&run, "admin", serve_admin, engine, NULL));
    return run_between_lists(engine);
}

static void finish_result(struct load_run *run)
{
    struct result *result = run->result;
    uint64_t age_ns = run->epoch_ns ? clock_now() - run->epoch_ns : 0;
    result->started_at_ns = clock_read(CLOCK_REALTIME) - age_ns;
    result_finish(result);
    warnings_add(result);
}

static int engine_main(void *argument)
{
    struct engine *engine = argument;
    struct load_run *run = &engine->run;
    const struct workload *workload = run->workload;
    engine->runners = must(calloc(2 + workload->phases.count, sizeof *engine->runners));
    run->live = live_create();
    if (tracer_of(workload->observer))
        live_silence(run->live);

    int result = run_supervised(engine);
    live_erase(run->live);
    if (result == 0)
        finish_result(run);
    else
        log_error("the run could not go on: %s", error_text(result));

    live_destroy(run->live);
    while (engine->runner_count > 0)
        phase_runner_release(&engine->runners[--engine->runner_count]);
    free(engine->runners);
    return result;
}

static int run_with_signals(struct engine *engine)
{
    int error = signals_open(&engine->signals, (const int[]){SIGINT, SIGTERM, 0});
    if (error < 0) {
        log_error("cannot watch for signals: %s", error_text(error));
        return error;
    }
    /* By default the kernel may wake a sleeper 50 µs late. The workers inherit this. */
    prctl(PR_SET_TIMERSLACK, 1UL);
    const struct workload *workload = engine->run.workload;
    error =
        runtime_run(&(struct runtime_options){.workers = workload->workers, .io = &workload->io},
                    engine_main, engine);
    signals_close(&engine->signals);
    return error;
}

static int run_with_feed(struct engine *engine, struct replay *replay)
{
    if (!(replay->feed = replay_feed_start(replay->reader))) {
        log_error("cannot start a thread to read the log");
        return -EAGAIN;
    }
    engine->run.result->replay = replay_stats_create();
    int error = run_with_signals(engine);
    replay_feed_stop(replay->feed);
    replay->feed = NULL;
    replay_conclude(engine->run.result, replay);
    return error;
}

struct result *load_run_workload(const struct workload *workload)
{
    struct engine engine = {.run.workload = workload};
    struct problem problem;
    if (workload->admin && !(engine.admin = load_admin_open(workload->admin, &problem))) {
        log_error("%s", problem.text);
        return NULL;
    }
    engine.run.result = result_create(workload);
    struct replay *replay = workload_last_phase(workload)->replay;
    int error = replay ? run_with_feed(&engine, replay) : run_with_signals(&engine);
    load_admin_close(engine.admin);
    if (error == 0)
        return engine.run.result;
    result_destroy(engine.run.result);
    return NULL;
}
