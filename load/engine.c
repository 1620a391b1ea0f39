#include "load/engine.h"

#include "base/log.h"
#include "base/thread.h"
#include "load/crew.h"
#include "load/progress.h"
#include "sched/runtime.h"
#include "sched/signals.h"

#include <sys/prctl.h>

#define LONGEST_DRAIN_NS (2 * SECOND)

/* The run starts this much later for each crew, so that making them delays no op. */
#define CREW_SET_UP_NS MILLISECOND

struct engine {
    const struct workload *workload;
    struct signals signals;
    struct agenda agenda;
    struct progress progress;
    struct supervisor callers;
    struct supervisor leaders; /* within `callers` */
    struct crew *crews[MAX_WORKERS];
    uint64_t busy_before_ns[MAX_WORKERS];
    uint64_t cut_off_ns;
    struct result *result;
};

static void show_progress(struct engine *engine)
{
    struct progress_sample sample = {.at_ns = fiber_now()};
    for (unsigned i = 0; i < engine->workload->workers; i++) {
        sample.failed += engine->crews[i]->ledger.failed;
        sample.ended += engine->crews[i]->ledger.ended;
    }
    progress_draw(&engine->progress, sample);
}

static void interrupt(struct engine *engine)
{
    bool again = engine->agenda.stop_ns != NEVER;
    uint64_t drained_ns =
        fiber_after(again ? 0 : MIN(engine->workload->grace_ns, LONGEST_DRAIN_NS));
    engine->cut_off_ns = MIN(engine->cut_off_ns, drained_ns);
    agenda_stop(&engine->agenda, fiber_now());
    scope_cancel(&engine->leaders.scope, CANCEL_SHUTDOWN);
}

/* Ends the run when its time is up, or when the user says so. */
static int watch(void *argument)
{
    struct engine *engine = argument;
    while (fiber_now() < engine->cut_off_ns) {
        uint64_t redraw_ns = fiber_after(PROGRESS_PERIOD_NS);
        int result = signals_wait(&engine->signals, MIN(redraw_ns, engine->cut_off_ns));
        if (result > 0)
            interrupt(engine);
        else if (result != -ETIME)
            break;
        show_progress(engine);
    }
    scope_cancel(&engine->callers.scope, CANCEL_SHUTDOWN);
    return 0;
}

static int lead_crews(struct engine *engine)
{
    int result = 0;
    supervisor_enter(&engine->leaders, "leaders");
    for (unsigned i = 0; i < engine->workload->workers && result == 0; i++)
        result = supervisor_spawn(&engine->leaders, "leader", crew_lead, engine->crews[i], i,
                                  PLACEMENT_PINNED);
    if (result == 0)
        result = scope_join(&engine->leaders.scope);
    supervisor_leave(&engine->leaders);
    return result;
}

/* The supervisors outlive the watch, and to cancel one that has been left does nothing. */
static int drive(struct engine *engine)
{
    SCOPE(run, SCOPE_SUPERVISE, NEVER);
    TRY(scope_spawn(&run, "watch", watch, engine, NULL));
    supervisor_enter(&engine->callers, "callers");
    int result = lead_crews(engine);
    if (result == 0)
        result = scope_join(&engine->callers.scope);
    supervisor_leave(&engine->callers);
    return result;
}

static struct result *gather(const struct engine *engine)
{
    uint64_t now_ns = clock_now(), elapsed_ns = now_ns - engine->agenda.stages[0].start_ns;
    struct result *result = result_create(&engine->agenda, now_ns);
    result->started_at = (time_t)((clock_read(CLOCK_REALTIME) - elapsed_ns) / SECOND);
    for (unsigned i = 0; i < engine->workload->workers; i++) {
        double cpu = (double)(runtime_busy_ns(i) - engine->busy_before_ns[i]) / (double)elapsed_ns;
        result->busiest_cpu = MAX(result->busiest_cpu, cpu);
        result->ran_short |= engine->crews[i]->ran_short;
        result_add_ledger(result, &engine->crews[i]->ledger);
    }
    result_conclude(result);
    return result;
}

static void prepare(struct engine *engine)
{
    const struct workload *workload = engine->workload;
    agenda_init(&engine->agenda, workload, clock_now() + workload->workers * CREW_SET_UP_NS);
    engine->cut_off_ns = clock_after(agenda_end(&engine->agenda), workload->grace_ns);
    progress_init(&engine->progress, &engine->agenda);
    for (unsigned i = 0; i < workload->workers; i++) {
        engine->crews[i] = crew_create(&engine->agenda, &engine->callers, i);
        engine->busy_before_ns[i] = runtime_busy_ns(i);
    }
}

static int engine_main(void *argument)
{
    struct engine *engine = argument;
    prepare(engine);
    int result = fiber_sleep_until(engine->agenda.stages[0].start_ns);
    if (result == 0)
        result = drive(engine);
    progress_erase(&engine->progress);
    if (result == 0)
        engine->result = gather(engine);
    else
        log_error("the run could not go on: %s", error_text(result));

    for (unsigned i = 0; i < engine->workload->workers; i++)
        crew_destroy(engine->crews[i]);
    agenda_release(&engine->agenda);
    return result;
}

struct result *engine_run(const struct workload *workload)
{
    struct engine engine = {.workload = workload};
    int error = signals_open(&engine.signals, (const int[]){SIGINT, SIGTERM, 0});
    if (error < 0) {
        log_error("cannot watch for signals: %s", error_text(error));
        return NULL;
    }
    /* By default the kernel may wake a sleeper 50 µs late. The workers inherit this. */
    prctl(PR_SET_TIMERSLACK, 1UL);
    IGNORE(
        runtime_run(&(struct runtime_options){.workers = workload->workers}, engine_main, &engine));
    signals_close(&engine.signals);
    return engine.result;
}
