/* One op's attempts. */
#include "load/engine/step.h"

#include "base/log.h"
#include "base/thread.h"

#include <math.h>

static unsigned usual_verbs(const struct attempt *attempt)
{
    enum cause cause = attempt->cause;
    bool passing = cause == CAUSE_NONE ? attempt->status >= 500
                                       : cause == CAUSE_TIMEOUT || cause == CAUSE_CONNECT_TIMEOUT ||
                                             cause == CAUSE_RESET || cause == CAUSE_TRUNCATED ||
                                             cause == CAUSE_STREAM_RESET;
    return passing ? VERB_RETRY : 0;
}

static unsigned verbs_for(const struct phase *phase, const struct attempt *attempt)
{
    if (!phase->errors)
        return usual_verbs(attempt);
    return attempt->cause ? phase->errors->by_cause[attempt->cause]
                          : phase->errors->by_status[attempt->status];
}

static void describe(const struct job *job, const struct attempt *attempt, struct problem *words)
{
    const char *name = job_op(job)->name, *detail = attempt->detail;
    if (attempt->cause)
        problem_set(words, 0, "op %s failed with %s%s%s", name,
                    cause_info(attempt->cause)->class_name, detail ? ": " : "",
                    detail ? detail : "");
    else
        problem_set(words, 0, "op %s failed with status_%u", name, attempt->status);
}

/* Counts a failed attempt and acts on the phase's policy. Returns the verbs. */
static unsigned handle_failure(const struct job *job, struct attempt *attempt)
{
    struct stage *stage = job->crew->bookmark.stage;
    unsigned verbs = verbs_for(&stage->phase, attempt);
    attempt->ignored = verbs & VERB_IGNORE;
    if (verbs & VERB_WARN) {
        struct problem words;
        describe(job, attempt, &words);
        log_warning_limited("%s", words.text);
    }
    if ((verbs & VERB_STOP) && !atomic_exchange(&stage->has_error, true)) {
        describe(job, attempt, &stage->error);
        stage_stop(stage, fiber_now());
    }
    return verbs;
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
static uint64_t judge(const struct job *job, struct attempt *attempt, struct progress *progress)
{
    const struct op *op = job_op(job);
    if (attempt_is_ok(attempt)) {
        if (LIKELY(op->poll_timeout_ns == 0) || script_holds(op->script, SCRIPT_UNTIL, job->stanza))
            return NEVER;
        uint64_t next_ns = fiber_after(op->poll_interval_ns);
        if (next_ns <
            MIN(clock_after(progress->times.sent_ns, op->poll_timeout_ns), progress->deadline_ns))
            return next_ns;
        attempt->cause = CAUSE_POLL_TIMEOUT;
    }
    unsigned verbs = handle_failure(job, attempt);
    bool is_over =
        attempt->cause == CAUSE_POLL_TIMEOUT || stage_is_stopped(job->crew->bookmark.stage);
    if (!(verbs & VERB_RETRY) || is_over || progress->retries + 1 >= op->retries.attempts)
        return NEVER;
    uint64_t next_ns = fiber_after(back_off_ns(&op->retries, progress->retries++));
    return clock_after(next_ns, MILLISECOND) < progress->deadline_ns ? next_ns : NEVER;
}

/* Leaves the last attempt in `attempt`. Returns 0, or -ECANCELED if it was cut off. */
static int make_attempts(const struct job *job, struct attempt *attempt, struct progress *progress)
{
    struct tally *tally = ledger_tally(&job->crew->ledger, job->op_index);
    for (;;) {
        *attempt = (struct attempt){
            .op = job_op(job),
            .request = job->request,
            .stanza = job->stanza,
            .line = job->line,
            .tally = tally,
            .due_ns = job->due_ns,
            .timeout_at_ns = fiber_after(job->crew->workload->timeout_ns),
            .deadline_at_ns = progress->deadline_ns,
        };
        progress->attempts++;
        int result = attempt_run(attempt);
        tally_add_traffic(tally, attempt);
        TRY(result);
        uint64_t next_ns = judge(job, attempt, progress);
        tally_add_attempt(tally, attempt);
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
    struct ledger *ledger = &job->crew->ledger;
    struct progress progress = {
        .times = {job->due_ns, fiber_now(), fiber_now()},
        .deadline_ns = clock_after(job->due_ns, job->crew->workload->deadline_ns),
    };
    if (scope_check() < 0 || clock_between(fiber_now(), progress.deadline_ns) < MILLISECOND) {
        ledger_add_op(ledger, job->op_index, OP_UNSENT, progress.times, 0);
        return (struct job_end){OP_UNSENT, CAUSE_NONE};
    }

    struct attempt attempt;
    enum op_result result =
        make_attempts(job, &attempt, &progress) < 0 ? OP_CUT_OFF : result_of(&attempt);
    progress.times.ended_ns = fiber_now();
    ledger_add_op(ledger, job->op_index, result, progress.times, progress.attempts);
    if (UNLIKELY(ledger->stage->is_trial))
        ledger_add_to_trend(ledger, job->op_index, job->unit_due_ns,
                            clock_between(job->due_ns, fiber_now()));
    return (struct job_end){result, attempt.cause};
}

struct job_end job_refuse(const struct job *job, enum cause cause, const char *detail)
{
    struct ledger *ledger = &job->crew->ledger;
    struct attempt attempt = {.cause = cause, .detail = detail};
    handle_failure(job, &attempt);
    tally_add_attempt(ledger_tally(ledger, job->op_index), &attempt);
    ledger_add_op(ledger, job->op_index, result_of(&attempt),
                  (struct op_times){job->due_ns, fiber_now(), fiber_now()}, 1);
    return (struct job_end){result_of(&attempt), cause};
}
