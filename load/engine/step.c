#include "load/engine/step.h"

#include "load/engine/daemon.h"

enum { ARENA_SIZE = 4 << 10, REPEAT_LIMIT = 100000 };

/* An op's own rate gives out starts, evenly spaced, to all who ask. It saves none up. */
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
    /* Only a stanza that has begun runs on into the grace. */
    if (!phase_run->phase.is_flow && job->due_ns >= phase_run->end_ns)
        return fiber_sleep_until(phase_run->end_ns) < 0 ? -ECANCELED : -ETIME;
    TRY(fiber_sleep_until(job->due_ns));
    if (!phase_is_paced(&phase_run->phase))
        job->due_ns = fiber_now();
    return 0;
}

/* Work that sends nothing never parks, so it gives way here. */
static enum error_kind skip(const struct job *job, const char *reason)
{
    recorder_add_skipped(&job->worker->recorder, job->op_index, reason);
    IGNORE(fiber_safepoint());
    return ERROR_KIND_NONE;
}

/* For an error of script_render or daemon_start. */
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
    struct http_request request;
    const char *detail = NULL;
    int result = op->daemon_limit ? daemon_start(job, &detail)
                                  : script_render(op->script, job->user, &arena, &request, &detail);
    if (result < 0 || op->daemon_limit) {
        *cause = result < 0 ? leave_unsent(job, result, detail) : ERROR_KIND_NONE;
        return false;
    }
    job->request = &request;
    struct job_end end = job_run(job);
    job->request = NULL;
    *cause = end.cause;
    return end.result == OP_OK && end.cause == ERROR_KIND_NONE;
}

/* The step of a flow is owed from when its stanza begins. Any other op, or a repeat, is not owed
 * until it is due. */
static bool await_turn(struct job *job, const struct op *op)
{
    if ((op->delay_ns == 0 && op->rate == 0) || await_due(job, op) == 0)
        return true;
    if (job->user->phase->is_flow && job->user->repeat == 0)
        recorder_add_never_due(&job->worker->recorder, job->op_index);
    return false;
}

static enum error_kind perform_scripted(struct job *job, const struct op *op)
{
    struct user_state *user = job->user;
    struct op_stats *stats = recorder_stats(&job->worker->recorder, job->op_index);
    user->repeat = 0;
    stats->last_stanza = MAX(stats->last_stanza, user->stanza);
    if (!script_holds(op->script, SCRIPT_IF, user)) {
        stats->skipped_by_if++;
        return skip(job, "its `if` did not hold");
    }
    const struct phase_run *phase_run = job->worker->cursor.phase_run;
    enum error_kind cause = ERROR_KIND_NONE;
    while (await_turn(job, op) && render_and_run(job, op, &cause)) {
        if (++user->repeat == REPEAT_LIMIT || scope_check() < 0 ||
            phase_run_is_stopped(phase_run) || !script_holds(op->script, SCRIPT_WHILE, user))
            break;
        job->due_ns = fiber_now();
    }
    return cause;
}

enum error_kind perform_unit(struct load_worker *worker, struct load_connection *connection,
                             const struct work_item *item)
{
    const struct phase_run *phase_run = worker->cursor.phase_run;
    const struct phase *phase = &phase_run->phase;
    uint64_t size = phase_run_unit_size(phase_run), first = item->unit * size;
    uint64_t end = MIN(first + size, phase->cycles);
    struct user_state user = {worker->workload, phase, .stanza = first / phase->sequence.count};
    struct job job = {worker, connection, .user = &user, .due_ns = item->due_ns,
                      .unit_due_ns = item->due_ns};
    worker->recorder.last_begun_ns = fiber_now();

    enum error_kind cause;
    user.cycle = first;
    do {
        job.op_index = phase_run_op_of(phase_run, user.cycle);
        const struct op *op = job_op(&job);
        job.request = &op->request;
        cause = op->script ? perform_scripted(&job, op) : job_run(&job).cause;
        job.due_ns = fiber_now();
    } while (++user.cycle < end && scope_check() == 0);
    for (uint64_t cycle = user.cycle; cycle < end; cycle++)
        recorder_add_never_due(&worker->recorder, phase_run_op_of(phase_run, cycle));

    if (user.memory)
        user_state_release(&user);
    return cause;
}
