#include "load/perform.h"

#include "load/daemon.h"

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
        job->due_ns = take_start(&stage->ops[job->op_index],
                                 op->rate / stage->workload->shard_count, job->due_ns);
    /* Only a stanza that has begun runs on into the grace. */
    if (!stage->phase.is_flow && job->due_ns >= stage->end_ns)
        return fiber_sleep_until(stage->end_ns) < 0 ? -ECANCELED : -ETIME;
    TRY(fiber_sleep_until(job->due_ns));
    if (!phase_is_paced(&stage->phase))
        job->due_ns = fiber_now();
    return 0;
}

static struct job_end skip(const struct job *job)
{
    ledger_add_op(&job->crew->ledger, job->op_index, OP_SKIPPED,
                  (struct op_times){job->due_ns, fiber_now(), fiber_now()}, 0);
    return (struct job_end){OP_SKIPPED, CAUSE_NONE};
}

/* For an error of script_render. Work that sends nothing never parks, so it gives way here. */
static enum cause leave_unsent(const struct job *job, int error, const char *detail)
{
    struct job_end end =
        error == -ENODATA
            ? skip(job)
            : job_refuse(job, error == -ENOMEM ? CAUSE_MEMORY : CAUSE_TEMPLATE, detail);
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

static enum cause perform_scripted(struct job *job, const struct op *op)
{
    struct stanza *stanza = job->stanza;
    stanza->repeat = 0;
    if (!script_holds(op->script, SCRIPT_IF, stanza))
        return leave_unsent(job, -ENODATA, NULL);
    const struct stage *stage = job->crew->bookmark.stage;
    bool waits = op->delay_ns > 0 || op->rate > 0;
    enum cause cause = CAUSE_NONE;
    while ((!waits || await_due(job, op) == 0) && render_and_run(job, op, &cause)) {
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
    struct stanza stanza = {crew->workload, phase, .number = first / phase->sequence.count};
    struct job job = {.crew = crew, .line = line, .stanza = &stanza, .due_ns = ticket->due_ns};

    enum cause cause;
    stanza.cycle = first;
    do {
        job.op_index = phase_op_of(phase, stanza.cycle);
        const struct op *op = &crew->workload->ops.items[job.op_index];
        job.request = &op->request;
        cause = op->script ? perform_scripted(&job, op) : job_run(&job).cause;
        job.due_ns = fiber_now();
    } while (++stanza.cycle < MIN(first + size, phase->cycles) && scope_check() == 0);

    if (stanza.memory)
        stanza_end(&stanza);
    return cause;
}
