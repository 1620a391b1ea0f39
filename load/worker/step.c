#include "load/worker/step.h"

#include "load/model/driver.h"
#include "load/model/observer.h"
#include "load/template/choices.h"
#include "load/template/predicate.h"
#include "load/template/rows.h"
#include "load/worker/daemon.h"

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
    if (!phase_run->phase.skips_delays)
        job->due_ns = clock_after(job->due_ns, op_choose_delay(op, job->user));
    if (op->rate > 0)
        job->due_ns = take_start(job_state(job), op->rate / phase_run->shard_count, job->due_ns);
    /* Only the steps of a flow, whose stanza has begun, may start in the grace period. */
    if (!phase_run->phase.flow && job->due_ns >= phase_run->end_ns)
        return fiber_sleep_until(phase_run->end_ns) < 0 ? -ECANCELED : -ETIME;
    TRY(fiber_sleep_until(job->due_ns));
    if (!phase_is_paced(&phase_run->phase))
        job->due_ns = fiber_now();
    return 0;
}

/* Returns false if the phase ends first. A step of a flow then counts as unsent, since its stanza
 * has begun. Any other op, or a repeat, was never due and is not counted. */
static bool await_turn(struct job *job, const struct op *op)
{
    if ((op->delay.max_ns == 0 && op->rate == 0) || await_due(job, op) == 0)
        return true;
    if (job->user->phase->flow && job->user->repeat == 0)
        recorder_add_never_due(&job->worker->recorder, job->op_index);
    return false;
}

/* A skipped op never parks, so it yields here to let other fibers run. */
static void skip(const struct job *job, const char *reason)
{
    const struct tracer *tracer = tracer_of(job->worker->workload->observer);
    if (tracer)
        tracer->skip(tracer, job->user, job_op(job), reason);
    recorder_add_skipped(&job->worker->recorder, job->op_index, reason);
    IGNORE(fiber_safepoint());
}

static void pass_over(const struct job *job, const char *reason)
{
    const struct tracer *tracer = tracer_of(job->worker->workload->observer);
    if (tracer)
        tracer->skip(tracer, job->user, job_op(job), reason);
    recorder_stats(&job->worker->recorder, job->op_index)->passed_over++;
    IGNORE(fiber_safepoint());
}

void step_pass_over(const struct job *job)
{
    pass_over(job, "its `chance` left it out");
}

void step_leave_out(const struct job *job, const char *reason)
{
    recorder_stats(&job->worker->recorder, job->op_index)->skipped_by_if++;
    skip(job, reason);
}

/* For an error of rows_take, a driver's `admit` or `render`, or daemon_start. */
static struct step_end leave_unsent(const struct job *job, int error, const char *detail)
{
    if (error == -EALREADY) {
        pass_over(job, detail);
        return (struct step_end){.result = STEP_LEFT_OUT};
    }
    if (error == -ENODATA) {
        detail = detail ?: "a capture that it needs is missing";
        bool is_lacking = !job_op(job)->daemon_limit;
        if (is_lacking && job->notes_failure)
            phase_run_note_failure(job->worker->cursor.phase_run, "op %s was skipped: %s",
                                   job_op(job)->name, detail);
        skip(job, detail);
        return (struct step_end){.result = is_lacking ? STEP_LACKED_CAPTURE : STEP_PASSED_OVER};
    }
    struct job_end end =
        job_refuse(job, error == -ENOMEM ? ERROR_KIND_MEMORY : ERROR_KIND_TEMPLATE, detail);
    IGNORE(fiber_safepoint());
    return (struct step_end){end.result == OP_OK ? STEP_PASSED : STEP_FAILED, end.cause};
}

/* An op whose deadline passed before it could be sent has failed its stanza. */
static struct step_end send_request(struct job *job)
{
    struct load_worker *worker = job->worker;
    if (job->wait && job->wait->op_index == job->op_index) {
        job->due_ns -= job->wait->time_ns;
        job->wait->time_ns = 0;
    }
    uint64_t sent_ns = fiber_now();
    struct job_end end = job_run(job);
    if (fiber_now() - sent_ns > worker->slowest.time_ns)
        worker->slowest = (struct op_time){job->op_index, fiber_now() - sent_ns};
    if (end.result == OP_OK)
        return (struct step_end){STEP_PASSED, end.cause};
    bool is_cut_off = end.result != OP_FAILED && scope_check() < 0;
    return (struct step_end){is_cut_off ? STEP_CUT_OFF : STEP_FAILED, end.cause};
}

static struct step_end render_and_send(struct job *job, const struct op *op)
{
    ARENA(arena, ARENA_SIZE);
    const char *detail = NULL;
    int result = op->tables ? rows_take(op->tables, job->user) : 0;
    if (result == -ERANGE) {
        phase_run_stop_for_rows(job->worker->cursor.phase_run, fiber_now());
        return (struct step_end){.result = STEP_OUT_OF_ROWS};
    }
    if (result == 0 && UNLIKELY(op->driver->admit))
        result = op->driver->admit(op, job->user, &detail);
    if (result == 0)
        result = op->daemon_limit
                     ? daemon_start(job, &detail)
                     : op->driver->render(op, job->user, &arena, &job->request, &detail);
    if (result < 0)
        return leave_unsent(job, result, detail);
    struct step_end end =
        op->daemon_limit ? (struct step_end){.result = STEP_PASSED} : send_request(job);
    job->request = NULL;
    return end;
}

/* Applies its `if` and its chance. */
static enum step_result admit(const struct job *job, const struct op *op)
{
    job->user->repeat = 0;
    if (!op_should_run(op, job->user)) {
        step_leave_out(job, "its `if` did not hold");
        return STEP_LEFT_OUT;
    }
    if (!op_has_luck(op, job->user)) {
        step_pass_over(job);
        return STEP_PASSED_OVER;
    }
    return STEP_PASSED;
}

static bool repeats(const struct job *job, const struct op *op, struct step_end end)
{
    return end.result == STEP_PASSED && end.cause == ERROR_KIND_NONE && !op->daemon_limit &&
           ++job->user->repeat < REPEAT_LIMIT && scope_check() == 0 &&
           !phase_run_is_stopped(job->worker->cursor.phase_run) && op_should_repeat(op, job->user);
}

struct step_end step_run(struct job *job)
{
    const struct op *op = job_op(job);
    job->request = op->request;
    if (!op->script)
        return send_request(job);

    struct op_stats *stats = recorder_stats(&job->worker->recorder, job->op_index);
    stats->last_stanza = MAX(stats->last_stanza, job->user->stanza);
    struct step_end end = {.result = admit(job, op)};
    if (end.result != STEP_PASSED)
        return end;
    for (;; job->due_ns = fiber_now()) {
        if (!await_turn(job, op))
            return (struct step_end){STEP_CUT_OFF, end.cause};
        end = render_and_send(job, op);
        if (!repeats(job, op, end))
            return end;
    }
}

enum step_result step_begin_group(struct job *job)
{
    enum step_result result = admit(job, job_op(job));
    return result != STEP_PASSED || await_turn(job, job_op(job)) ? result : STEP_CUT_OFF;
}
