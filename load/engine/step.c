#include "load/engine/step.h"

#include "load/engine/daemon.h"
#include "load/model/driver.h"
#include "load/template/predicate.h"

enum { ARENA_SIZE = 4 << 10, REPEAT_LIMIT = 100000 };

/* Reserves the op's next start time under its own rate limit. Starts are evenly spaced, and unused
 * ones do not add up to a burst. */
static uint64_t take_start(struct op_state *state, double rate, uint64_t earliest_ns)
{
    uint64_t next_ns = atomic_load(&state->next_start_ns), start_ns;
    do
        start_ns = MAX(next_ns, earliest_ns);
    while (!atomic_compare_exchange_weak(&state->next_start_ns, &next_ns,
                                         clock_after(start_ns, (uint64_t)(SECOND / rate))));
    return start_ns;
}

/* Moves `job->due_ns` on by the op's delay and rate, and waits for it. */
static int await_due(struct job *job, const struct op *op)
{
    struct phase_run *phase_run = job->worker->cursor.phase_run;
    job->due_ns = clock_after(job->due_ns, op->delay_ns);
    if (op->rate > 0)
        job->due_ns =
            take_start(job_state(job), op->rate / phase_run->workload->shard_count, job->due_ns);
    /* Only the steps of a flow, whose stanza has begun, may start in the grace period. */
    if (!phase_run->phase.flow && job->due_ns >= phase_run->end_ns)
        return fiber_sleep_until(phase_run->end_ns) < 0 ? -ECANCELED : -ETIME;
    TRY(fiber_sleep_until(job->due_ns));
    if (!phase_is_paced(&phase_run->phase))
        job->due_ns = fiber_now();
    return 0;
}

/* A skipped op never parks, so it yields here to let other fibers run. */
static enum error_kind skip(const struct job *job, const char *reason)
{
    recorder_add_skipped(&job->worker->recorder, job->op_index, reason);
    IGNORE(fiber_safepoint());
    return ERROR_KIND_NONE;
}

/* For an error of a driver's `render` or daemon_start. */
static enum error_kind leave_unsent(const struct job *job, int error, const char *detail)
{
    if (error == -ENODATA)
        return skip(job, detail ?: "a capture that it needs is missing");
    struct job_end end =
        job_refuse(job, error == -ENOMEM ? ERROR_KIND_MEMORY : ERROR_KIND_TEMPLATE, detail);
    IGNORE(fiber_safepoint());
    return end.cause;
}

/* Returns whether the op got an answer that passed, and so may be repeated. */
static bool render_and_run(struct job *job, const struct op *op, enum error_kind *cause)
{
    ARENA(arena, ARENA_SIZE);
    const char *detail = NULL;
    int result = op->daemon_limit
                     ? daemon_start(job, &detail)
                     : op->driver->render(op, job->user, &arena, &job->request, &detail);
    if (result < 0 || op->daemon_limit) {
        *cause = result < 0 ? leave_unsent(job, result, detail) : ERROR_KIND_NONE;
        return false;
    }
    struct job_end end = job_run(job);
    job->request = NULL;
    *cause = end.cause;
    return end.result == OP_OK && end.cause == ERROR_KIND_NONE;
}

/* Returns false if the phase ends first. A step of a flow then counts as unsent, since its stanza
 * has begun. Any other op, or a repeat, was never due and is not counted. */
static bool await_turn(struct job *job, const struct op *op)
{
    if ((op->delay_ns == 0 && op->rate == 0) || await_due(job, op) == 0)
        return true;
    if (job->user->phase->flow && job->user->repeat == 0)
        recorder_add_never_due(&job->worker->recorder, job->op_index);
    return false;
}

static enum error_kind run_scripted_op(struct job *job, const struct op *op)
{
    struct user_state *user = job->user;
    struct op_stats *stats = recorder_stats(&job->worker->recorder, job->op_index);
    user->repeat = 0;
    stats->last_stanza = MAX(stats->last_stanza, user->stanza);
    if (!op_should_run(op, user)) {
        stats->skipped_by_if++;
        return skip(job, "its `if` did not hold");
    }
    const struct phase_run *phase_run = job->worker->cursor.phase_run;
    enum error_kind cause = ERROR_KIND_NONE;
    while (await_turn(job, op) && render_and_run(job, op, &cause)) {
        if (++user->repeat == REPEAT_LIMIT || scope_check() < 0 ||
            phase_run_is_stopped(phase_run) || !op_should_repeat(op, user))
            break;
        job->due_ns = fiber_now();
    }
    return cause;
}

/* A work item under way. The user's cycle says how far it has come. */
struct item_run {
    struct job job;
    uint64_t end_cycle;
    enum error_kind cause; /* of the last op */
};

static void run_op(struct item_run *run)
{
    struct job *job = &run->job;
    job->op_index = phase_run_op_of(job->worker->cursor.phase_run, job->user->cycle);
    const struct op *op = job_op(job);
    job->request = op->request;
    run->cause = op->script ? run_scripted_op(job, op) : job_run(job).cause;
    job->user->cycle++;
}

/* Returns whether the steps after it are to run. It recurses as deep as steps nest. */
static bool run_step(const struct step *step, struct item_run *run)
{
    switch (step->kind) {
    case STEP_OP:
        run_op(run);
        run->job.due_ns = fiber_now();
        return run->job.user->cycle < run->end_cycle && scope_check() == 0;
    case STEP_SEQUENCE:
        for (unsigned i = 0; i < step->child_count; i++)
            if (!run_step(&step->children[i], run))
                return false;
        break;
    }
    return true;
}

/* The ops that a cut-off keeps from running are still counted. */
static void run_flow(const struct step *flow, struct item_run *run)
{
    struct load_worker *worker = run->job.worker;
    const struct phase_run *phase_run = worker->cursor.phase_run;
    const struct user_state *user = run->job.user;
    run->end_cycle = MIN(user->cycle + phase_run_unit_size(phase_run), phase_run->phase.cycles);
    run_step(flow, run);
    for (uint64_t cycle = user->cycle; cycle < run->end_cycle; cycle++)
        recorder_add_never_due(&worker->recorder, phase_run_op_of(phase_run, cycle));
}

enum error_kind steps_run(struct load_worker *worker, struct connection_set *connections,
                          const struct work_item *item)
{
    const struct phase_run *phase_run = worker->cursor.phase_run;
    const struct phase *phase = &phase_run->phase;
    uint64_t first = item->unit * phase_run_unit_size(phase_run);
    struct user_state user = {worker->workload, phase, first / phase->sequence.count,
                              .cycle = first};
    struct item_run run = {.job = {worker, connections, .user = &user, .due_ns = item->due_ns,
                                   .unit_due_ns = item->due_ns}};
    worker->recorder.last_begun_ns = fiber_now();
    if (phase->flow)
        run_flow(phase->flow, &run);
    else
        run_op(&run);
    if (user.memory)
        user_state_release(&user);
    return run.cause;
}
