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

/* Work that sends nothing never parks, so it must give way by itself. */
static void account(const struct job *job, enum op_result result)
{
    ledger_add_op(&job->crew->ledger, job->op_index, result,
                  (struct op_times){job->due_ns, fiber_now(), fiber_now()}, result == OP_FAILED);
    IGNORE(fiber_safepoint());
}

static enum cause refuse_request(const struct job *job, int error, const char *detail)
{
    if (error == -ENODATA) {
        account(job, OP_SKIPPED);
        return CAUSE_NONE;
    }
    struct attempt attempt = {.cause = error == -ENOMEM ? CAUSE_MEMORY : CAUSE_TEMPLATE,
                              .detail = detail};
    tally_add_attempt(&job->crew->ledger.tallies[job->op_index], &attempt);
    account(job, OP_FAILED);
    return attempt.cause;
}

/* Returns whether the op was sent, and may be repeated. */
static bool render_and_run(struct job *job, const struct op *op, enum cause *cause)
{
    ARENA(arena, ARENA_SIZE);
    struct request request;
    const char *detail = NULL;
    int result = op->daemon_limit
                     ? daemon_start(job, &detail)
                     : script_render(op->script, job->stanza, &arena, &request, &detail);
    if (result < 0 || op->daemon_limit) {
        *cause = result < 0 ? refuse_request(job, result, detail) : CAUSE_NONE;
        return false;
    }
    job->request = &request;
    *cause = job_run(job);
    job->request = NULL;
    return true;
}

static enum cause perform_scripted(struct job *job, const struct op *op)
{
    struct stanza *stanza = job->stanza;
    enum cause cause = CAUSE_NONE;
    stanza->repeat = 0;
    if (!script_holds(op->script, SCRIPT_IF, stanza)) {
        account(job, OP_SKIPPED);
        return cause;
    }
    const struct stage *stage = job->crew->bookmark.stage;
    bool waits = op->delay_ns > 0 || op->rate > 0;
    while ((!waits || await_due(job, op) == 0) && render_and_run(job, op, &cause)) {
        if (cause || ++stanza->repeat == REPEAT_LIMIT || scope_check() < 0 ||
            stage_is_stopped(stage) || !script_holds(op->script, SCRIPT_WHILE, stanza))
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
        cause = op->script ? perform_scripted(&job, op) : job_run(&job);
        job.due_ns = fiber_now();
    } while (++stanza.cycle < MIN(first + size, phase->cycles) && scope_check() == 0);

    if (stanza.memory)
        stanza_end(&stanza);
    return cause;
}
