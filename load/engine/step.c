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
    struct stage *stage = job->crew->bookmark.stage;
    job->due_ns = clock_after(job->due_ns, op->delay_ns);
    if (op->rate > 0)
        job->due_ns =
            take_start(job_state(job), op->rate / stage->workload->shard_count, job->due_ns);
    /* Only a stanza that has begun runs on into the grace. */
    if (!stage->phase.is_flow && job->due_ns >= stage->end_ns)
        return fiber_sleep_until(stage->end_ns) < 0 ? -ECANCELED : -ETIME;
    TRY(fiber_sleep_until(job->due_ns));
    if (!phase_is_paced(&stage->phase))
        job->due_ns = fiber_now();
    return 0;
}

/* Work that sends nothing never parks, so it gives way here. */
static enum cause skip(const struct job *job, const char *reason)
{
    ledger_add_skipped(&job->crew->ledger, job->op_index, reason);
    IGNORE(fiber_safepoint());
    return CAUSE_NONE;
}

/* For an error of script_render or daemon_start. */
static enum cause leave_unsent(const struct job *job, int error, const char *detail)
{
    if (error == -ENODATA)
        return skip(job, detail ?: "a capture that it needs is missing");
    struct job_end end = job_refuse(job, error == -ENOMEM ? CAUSE_MEMORY : CAUSE_TEMPLATE, detail);
    IGNORE(fiber_safepoint());
    return end.cause;
}

/* Returns whether the op got an answer that passed, and so may be repeated. */
static bool render_and_run(struct job *job, const struct op *op, enum cause *cause)
{
    ARENA(arena, ARENA_SIZE);
    struct request request;
    const char *detail = NULL;
    int result = op->daemon_limit
                     ? daemon_start(job, &detail)
                     : script_render(op->script, job->stanza, &arena, &request, &detail);
    if (result < 0 || op->daemon_limit) {
        *cause = result < 0 ? leave_unsent(job, result, detail) : CAUSE_NONE;
        return false;
    }
    job->request = &request;
    struct job_end end = job_run(job);
    job->request = NULL;
    *cause = end.cause;
    return end.result == OP_OK && end.cause == CAUSE_NONE;
}

/* The step of a flow is owed from when its stanza begins. Any other op, or a repeat, is not owed
 * until it is due. */
static bool await_turn(struct job *job, const struct op *op)
{
    if ((op->delay_ns == 0 && op->rate == 0) || await_due(job, op) == 0)
        return true;
    if (job->stanza->phase->is_flow && job->stanza->repeat == 0)
        ledger_add_never_due(&job->crew->ledger, job->op_index);
    return false;
}

static enum cause perform_scripted(struct job *job, const struct op *op)
{
    struct stanza *stanza = job->stanza;
    struct tally *tally = ledger_tally(&job->crew->ledger, job->op_index);
    stanza->repeat = 0;
    tally->last_stanza = MAX(tally->last_stanza, stanza->number);
    if (!script_holds(op->script, SCRIPT_IF, stanza)) {
        tally->skipped_by_if++;
        return skip(job, "its `if` did not hold");
    }
    const struct stage *stage = job->crew->bookmark.stage;
    enum cause cause = CAUSE_NONE;
    while (await_turn(job, op) && render_and_run(job, op, &cause)) {
        if (++stanza->repeat == REPEAT_LIMIT || scope_check() < 0 || stage_is_stopped(stage) ||
            !script_holds(op->script, SCRIPT_WHILE, stanza))
            break;
        job->due_ns = fiber_now();
    }
    return cause;
}

enum cause perform_unit(struct crew *crew, struct line *line, const struct ticket *ticket)
{
    const struct stage *stage = crew->bookmark.stage;
    const struct phase *phase = &stage->phase;
    uint64_t size = stage_unit_size(stage), first = ticket->unit * size;
    uint64_t end = MIN(first + size, phase->cycles);
    struct stanza stanza = {crew->workload, phase, .number = first / phase->sequence.count};
    struct job job = {crew, line, .stanza = &stanza, .due_ns = ticket->due_ns,
                      .unit_due_ns = ticket->due_ns};
    crew->ledger.last_begun_ns = fiber_now();

    enum cause cause;
    stanza.cycle = first;
    do {
        job.op_index = stage_op_of(stage, stanza.cycle);
        const struct op *op = job_op(&job);
        job.request = &op->request;
        cause = op->script ? perform_scripted(&job, op) : job_run(&job).cause;
        job.due_ns = fiber_now();
    } while (++stanza.cycle < end && scope_check() == 0);
    for (uint64_t cycle = stanza.cycle; cycle < end; cycle++)
        ledger_add_never_due(&crew->ledger, stage_op_of(stage, cycle));

    if (stanza.memory)
        stanza_end(&stanza);
    return cause;
}
