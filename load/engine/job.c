/* One op's attempts. */
#include "load/engine/step.h"

#include "base/log.h"
#include "base/thread.h"

#include <math.h>

static unsigned default_actions(const struct attempt *attempt)
{
    enum error_kind cause = attempt->cause;
    bool is_transient = cause == ERROR_KIND_NONE
                            ? attempt->status >= 500
                            : cause == ERROR_KIND_TIMEOUT || cause == ERROR_KIND_CONNECT_TIMEOUT ||
                                  cause == ERROR_KIND_RESET || cause == ERROR_KIND_TRUNCATED ||
                                  cause == ERROR_KIND_STREAM_RESET;
    return is_transient ? ERROR_ACTION_RETRY : 0;
}

static unsigned actions_for(const struct phase *phase, const struct attempt *attempt)
{
    if (!phase->errors)
        return default_actions(attempt);
    return attempt->cause ? phase->errors->by_cause[attempt->cause]
                          : phase->errors->by_status[attempt->status];
}

static void describe(const struct job *job, const struct attempt *attempt, struct problem *words)
{
    const char *name = job_op(job)->name, *detail = attempt->detail;
    if (attempt->cause)
        problem_set(words, 0, "op %s failed with %s%s%s", name,
                    error_kind_info(attempt->cause)->class_name, detail ? ": " : "",
                    detail ? detail : "");
    else
        problem_set(words, 0, "op %s failed with status_%u", name, attempt->status);
}

/* Counts a failed attempt and acts on the phase's policy. Returns the actions. */
static unsigned handle_failure(const struct job *job, struct attempt *attempt)
{
    struct phase_run *phase_run = job->worker->cursor.phase_run;
    unsigned actions = actions_for(&phase_run->phase, attempt);
    attempt->ignored = actions & ERROR_ACTION_IGNORE;
    if (actions & ERROR_ACTION_WARN) {
        struct problem words;
        describe(job, attempt, &words);
        log_warning_limited("%s", words.text);
    }
    if ((actions & ERROR_ACTION_STOP) && !atomic_exchange(&phase_run->has_error, true)) {
        describe(job, attempt, &phase_run->error);
        phase_run_stop(phase_run, fiber_now());
    }
    return actions;
}

static uint64_t back_off_ns(const struct retry_plan *plan, unsigned retries)
{
    double longest_ns =
        fmin((double)plan->max_ns, (double)plan->min_ns * pow(plan->factor, retries));
    return (uint64_t)(longest_ns * (1 + random_fraction(thread_random())) / 2);
}

struct progress {
    struct op_times times;
    uint64_t deadline_ns;
    unsigned attempts, retries;
};

/* When to make another attempt, or NEVER. A poll that is out of time fails the one that it has. */
static uint64_t evaluate(const struct job *job, struct attempt *attempt, struct progress *progress)
{
    const struct op *op = job_op(job);
    if (attempt_is_ok(attempt)) {
        if (LIKELY(op->poll_timeout_ns == 0) || script_holds(op->script, SCRIPT_UNTIL, job->user))
            return NEVER;
        uint64_t next_ns = fiber_after(op->poll_interval_ns);
        if (next_ns <
            MIN(clock_after(progress->times.sent_ns, op->poll_timeout_ns), progress->deadline_ns))
            return next_ns;
        attempt->cause = ERROR_KIND_POLL_TIMEOUT;
    }
    unsigned actions = handle_failure(job, attempt);
    bool is_over = attempt->cause == ERROR_KIND_POLL_TIMEOUT ||
                   phase_run_is_stopped(job->worker->cursor.phase_run);
    if (!(actions & ERROR_ACTION_RETRY) || is_over || progress->retries + 1 >= op->retries.attempts)
        return NEVER;
    uint64_t next_ns = fiber_after(back_off_ns(&op->retries, progress->retries++));
    return clock_after(next_ns, MILLISECOND) < progress->deadline_ns ? next_ns : NEVER;
}

/* Leaves the last attempt in `attempt`. Returns 0, or -ECANCELED if it was cut off. */
static int make_attempts(const struct job *job, struct attempt *attempt, struct progress *progress)
{
    struct op_stats *stats = recorder_stats(&job->worker->recorder, job->op_index);
    for (;;) {
        *attempt = (struct attempt){
            .op = job_op(job),
            .request = job->request,
            .user = job->user,
            .connection = job->connection,
            .stats = stats,
            .due_ns = job->due_ns,
            .timeout_at_ns = fiber_after(job->worker->workload->timeout_ns),
            .deadline_at_ns = progress->deadline_ns,
        };
        progress->attempts++;
        int result = attempt_run(attempt);
        op_stats_add_traffic(stats, attempt);
        TRY(result);
        uint64_t next_ns = evaluate(job, attempt, progress);
        op_stats_add_attempt(stats, attempt);
        if (LIKELY(next_ns == NEVER))
            return 0;
        TRY(fiber_sleep_until(next_ns));
    }
}

static enum op_result result_of(const struct attempt *last)
{
    return attempt_is_ok(last) || last->ignored ? OP_OK : OP_FAILED;
}

struct job_end job_run(const struct job *job)
{
    struct recorder *recorder = &job->worker->recorder;
    struct progress progress = {
        .times = {job->due_ns, fiber_now(), fiber_now()},
        .deadline_ns = clock_after(job->due_ns, job->worker->workload->deadline_ns),
    };
    if (scope_check() < 0 || clock_between(fiber_now(), progress.deadline_ns) < MILLISECOND) {
        recorder_add_op(recorder, job->op_index, OP_UNSENT, progress.times, 0);
        return (struct job_end){OP_UNSENT, ERROR_KIND_NONE};
    }

    struct attempt attempt;
    enum op_result result =
        make_attempts(job, &attempt, &progress) < 0 ? OP_CUT_OFF : result_of(&attempt);
    progress.times.ended_ns = fiber_now();
    recorder_add_op(recorder, job->op_index, result, progress.times, progress.attempts);
    if (UNLIKELY(recorder->phase_run->is_trial))
        recorder_add_to_trend(recorder, job->op_index, job->unit_due_ns,
                              clock_between(job->due_ns, fiber_now()));
    return (struct job_end){result, attempt.cause};
}

struct job_end job_refuse(const struct job *job, enum error_kind cause, const char *detail)
{
    struct recorder *recorder = &job->worker->recorder;
    struct attempt attempt = {.cause = cause, .detail = detail};
    handle_failure(job, &attempt);
    op_stats_add_attempt(recorder_stats(recorder, job->op_index), &attempt);
    recorder_add_op(recorder, job->op_index, result_of(&attempt),
                    (struct op_times){job->due_ns, fiber_now(), fiber_now()}, 1);
    return (struct job_end){result_of(&attempt), cause};
}
