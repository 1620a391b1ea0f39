#include "load/worker/job.h"

#include "base/log.h"
#include "base/thread.h"
#include "load/model/driver.h"
#include "load/model/observer.h"

static unsigned default_actions(const struct sample *sample)
{
    enum error_kind cause = sample->cause;
    bool is_transient = cause == ERROR_KIND_NONE
                            ? status_is_transient(sample->status)
                            : cause == ERROR_KIND_TIMEOUT || cause == ERROR_KIND_CONNECT_TIMEOUT ||
                                  cause == ERROR_KIND_RESET || cause == ERROR_KIND_TRUNCATED ||
                                  cause == ERROR_KIND_STREAM_RESET;
    return is_transient ? ERROR_ACTION_RETRY : 0;
}

static unsigned actions_for(const struct phase *phase, const struct sample *sample)
{
    if (!phase->errors)
        return default_actions(sample);
    return sample->cause ? phase->errors->by_cause[sample->cause]
                         : phase->errors->by_status[sample->status];
}

static void describe(const struct job *job, const struct sample *sample, struct problem *words)
{
    const char *name = job_op(job)->name, *detail = sample->detail;
    if (sample->cause)
        problem_set(words, 0, "op %s failed with %s%s%s", name,
                    error_kind_info(sample->cause)->class_name, detail ? ": " : "",
                    detail ? detail : "");
    else
        problem_set(words, 0, "op %s failed with %s", name, status_class(sample->status).text);
}

/* Counts a failed attempt and acts on the phase's policy. Returns the actions. */
static unsigned handle_failure(const struct job *job, struct sample *sample)
{
    struct phase_run *phase_run = job->worker->cursor.phase_run;
    unsigned actions = actions_for(&phase_run->phase, sample);
    sample->is_ignored = actions & ERROR_ACTION_IGNORE;
    if (actions & ERROR_ACTION_WARN) {
        struct problem words;
        describe(job, sample, &words);
        log_warning_limited("%s", words.text);
    }
    if ((actions & ERROR_ACTION_STOP) && !atomic_exchange(&phase_run->has_error, true)) {
        describe(job, sample, &phase_run->error);
        phase_run_stop(phase_run, fiber_now());
    }
    return actions;
}

struct progress {
    struct op_times times;
    uint64_t deadline_ns;
    unsigned attempts, retries;
    struct trace_context *trace; /* NULL unless ops start traces */
};

/* The ids owe nothing to the seed: a run that is repeated must not add to the first one's traces.
 */
static struct trace_context *start_trace(struct trace_context *trace, double sample)
{
    *trace = (struct trace_context){.trace_id = trace_id_make(), .span_id = span_id_make()};
    trace->flags = trace_id_is_sampled(trace->trace_id, sample) ? TRACE_SAMPLED : 0;
    return trace;
}

static void record_trace(const struct job *job, const struct progress *progress, unsigned status)
{
    struct slow_trace trace = {progress->trace->trace_id,
                               clock_between(progress->times.sent_ns, progress->times.ended_ns),
                               status, progress->trace->flags & TRACE_SAMPLED};
    slow_traces_add(&recorder_stats(&job->worker->recorder, job->op_index)->slowest, &trace);
}

static void observe(const struct job *job, const struct sample *sample, unsigned number,
                    uint64_t sent_ns, bool is_cut_off)
{
    const struct observer *observer = job->worker->workload->observer;
    if (UNLIKELY(observer))
        observer->attempt(observer, &(struct observed_attempt){job_op(job), job->user, sample,
                                                               number, job->due_ns, sent_ns,
                                                               fiber_now(), is_cut_off});
}

/* When to make another attempt, or NEVER. If a poll is out of time, its last sample becomes a
 * failure. */
static uint64_t decide_next_attempt(const struct job *job, struct sample *sample,
                                    struct progress *progress)
{
    const struct op *op = job_op(job);
    if (sample_is_ok(sample)) {
        if (LIKELY(op->poll_timeout_ns == 0) || !job->user->is_polling)
            return NEVER;
        uint64_t next_ns = fiber_after(op->poll_interval_ns);
        if (next_ns <
            MIN(clock_after(progress->times.sent_ns, op->poll_timeout_ns), progress->deadline_ns))
            return next_ns;
        sample->cause = ERROR_KIND_POLL_TIMEOUT;
    }
    unsigned actions = handle_failure(job, sample);
    bool is_over = sample->cause == ERROR_KIND_POLL_TIMEOUT ||
                   phase_run_is_stopped(job->worker->cursor.phase_run);
    if (!(actions & ERROR_ACTION_RETRY) || is_over || progress->retries + 1 >= op->retries.attempts)
        return NEVER;
    uint64_t next_ns =
        fiber_after(backoff_ns(&op->retries.backoff, progress->retries++, thread_random()));
    return clock_after(next_ns, MILLISECOND) < progress->deadline_ns ? next_ns : NEVER;
}

/* Leaves the last attempt in `sample`. Returns 0, or -ECANCELED if it was cut off. */
static int make_attempts(const struct job *job, struct sample *sample, struct progress *progress)
{
    struct op_stats *stats = recorder_stats(&job->worker->recorder, job->op_index);
    const struct op *op = job_op(job);
    for (;;) {
        struct load_attempt attempt = {
            .op = op,
            .request = job->request,
            .user = job->user,
            .connection = job->connections->items[op->target],
            .server_timing = &stats->timing,
            .stats = stats,
            .sockets = job->worker->clients,
            .due_ns = job->due_ns,
            .timeout_at_ns = fiber_after(op->timeout_ns ?: job->worker->workload->timeout_ns),
            .deadline_at_ns = progress->deadline_ns,
            .trace = progress->trace,
        };
        *sample = (struct sample){0};
        progress->attempts++;
        uint64_t sent_ns = fiber_now();
        int result = op->driver->attempt(&attempt, sample);
        sample->has_bad_status &= sample->status != job->expected_status;
        op_stats_add_traffic(stats, sample);
        uint64_t next_ns = result < 0 ? NEVER : decide_next_attempt(job, sample, progress);
        observe(job, sample, progress->attempts, sent_ns, result < 0);
        TRY(result);
        recorder_add_attempt(&job->worker->recorder, job->op_index, sample);
        if (LIKELY(next_ns == NEVER))
            return 0;
        TRY(fiber_sleep_until(next_ns));
    }
}

static enum op_result result_of(const struct sample *last)
{
    return sample_is_ok(last) || last->is_ignored ? OP_OK : OP_FAILED;
}

static void note_failure(const struct job *job, const struct sample *last)
{
    struct problem words;
    describe(job, last, &words);
    phase_run_note_failure(job->worker->cursor.phase_run, "%s", words.text);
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
        if (job->notes_failure && scope_check() == 0)
            note_failure(job, &(struct sample){.cause = ERROR_KIND_DEADLINE});
        return (struct job_end){.result = OP_UNSENT};
    }

    struct trace_context trace;
    if (UNLIKELY(job->worker->workload->tracing.is_on))
        progress.trace = start_trace(&trace, job->worker->workload->tracing.sample);
    struct sample sample;
    recorder_count_in_flight(recorder, job->op_index, 1);
    enum op_result result =
        make_attempts(job, &sample, &progress) < 0 ? OP_CUT_OFF : result_of(&sample);
    recorder_count_in_flight(recorder, job->op_index, -1);
    if (UNLIKELY(job->notes_failure) && result == OP_FAILED)
        note_failure(job, &sample);
    progress.times.ended_ns = fiber_now();
    recorder_add_op(recorder, job->op_index, result, progress.times, progress.attempts);
    if (UNLIKELY(progress.trace))
        record_trace(job, &progress, sample.status);
    if (UNLIKELY(sample.has_cache_outcome) && result != OP_CUT_OFF)
        histogram_record(
            op_stats_by_cache(recorder_stats(recorder, job->op_index), sample.cache_outcome),
            clock_between(job->due_ns, progress.times.ended_ns));
    if (UNLIKELY(recorder->phase_run->is_trial))
        recorder_add_to_trend(recorder, job->op_index, job->unit_due_ns,
                              clock_between(job->due_ns, fiber_now()));
    return (struct job_end){result, sample.cause, sample.is_complete ? sample.status : 0};
}

struct job_end job_refuse(const struct job *job, enum error_kind cause, const char *detail)
{
    struct recorder *recorder = &job->worker->recorder;
    struct sample sample = {.cause = cause, .detail = detail};
    handle_failure(job, &sample);
    observe(job, &sample, 1, fiber_now(), false);
    if (job->notes_failure && result_of(&sample) == OP_FAILED)
        note_failure(job, &sample);
    recorder_add_attempt(recorder, job->op_index, &sample);
    recorder_add_op(recorder, job->op_index, result_of(&sample),
                    (struct op_times){job->due_ns, fiber_now(), fiber_now()}, 1);
    return (struct job_end){result_of(&sample), .cause = cause};
}
