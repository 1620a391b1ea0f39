#include "load/worker/flow.h"

#include "load/template/rows.h"
#include "load/worker/replay_run.h"
#include "load/worker/step.h"

/* A stanza that starts later than this has waited for a user. */
#define PUNCTUAL_NS MILLISECOND

/* A flow under way, or one branch of it. The user's cycle says how far it has come. */
struct flow_run {
    struct job job;
    struct virtual_user *owner;
    const unsigned *ops; /* of its cycles, as indexes in the phase */
    struct cycle_range cycles;
    bool ends_on_failure, lacked_capture;
    enum step_result result; /* the highest so far */
    enum error_kind cause;   /* of the last op */
};

static struct flow_run begin(struct virtual_user *owner, struct user_state *user,
                             const unsigned *ops, struct cycle_range cycles)
{
    user->cycle = cycles.first;
    return (struct flow_run){
        .job = {owner->worker, owner->connections, .user = user, .due_ns = fiber_now(),
                .unit_due_ns = owner->item.due_ns},
        .owner = owner,
        .ops = ops,
        .cycles = cycles,
    };
}

static void aim_at_cycle(struct flow_run *run)
{
    run->job.op_index = run->ops[run->job.user->cycle - run->cycles.first];
}

/* Later ops must not take what an op captured in an earlier stanza for what it failed to capture in
 * this one. What `once` captured is meant to last. */
static void forget_captures(const struct job *job)
{
    const struct phase *phase = job->user->phase;
    if (!phase->keeps_users || !job->user->memory || phase->role != PHASE_OF_LOAD)
        return;
    for (const struct symbol_use *made = job_op(job)->provides; made; made = made->next) {
        struct captured *captured = &job->user->memory->captures[made->index];
        if (captured->is_present && !(phase->once.captures && phase->once.captures[made->index])) {
            text_release(&captured->text);
            captured->is_present = false;
        }
    }
}

static void run_op(struct flow_run *run)
{
    aim_at_cycle(run);
    struct step_end end = step_run(&run->job);
    if (end.result != STEP_PASSED && end.result != STEP_LEFT_OUT)
        forget_captures(&run->job);
    run->result = MAX(run->result, end.result);
    run->lacked_capture |= end.result == STEP_LACKED_CAPTURE;
    run->cause = end.cause;
    run->job.user->cycle++;
}

/* One op of a `parallel`. Its user shares the memory of the flow's. */
struct branch {
    struct flow_run run;
    struct user_state user;
};

static int run_branch(void *argument)
{
    run_op(argument);
    return 0;
}

static void refuse_for_memory(struct flow_run *run)
{
    aim_at_cycle(run);
    run->cause = job_refuse(&run->job, ERROR_KIND_MEMORY, NULL).cause;
    run->result = MAX(run->result, STEP_FAILED);
}

static void start_branch(struct branch *branch, const struct flow_run *run, unsigned index,
                         struct scope *scope)
{
    *branch = (struct branch){*run, *run->job.user};
    branch->user.cycle += index;
    branch->run.result = STEP_LEFT_OUT;
    branch->run.job.user = &branch->user;
    branch->run.job.connections = virtual_user_connections(run->owner, index);
    if (!branch->run.job.connections ||
        scope_spawn(scope, "parallel op", run_branch, &branch->run, NULL) < 0)
        refuse_for_memory(&branch->run);
}

/* Leaving the scope waits for the branches, also after a cancel. */
static void run_side_by_side(struct branch *branches, unsigned count, const struct flow_run *run)
{
    SCOPE(parallel, SCOPE_SUPERVISE, NEVER);
    for (unsigned i = 0; i < count; i++)
        start_branch(&branches[i], run, i, &parallel);
    IGNORE(scope_join(&parallel));
}

/* Returns the highest result of the next `count` ops. The status is the highest too. */
static enum step_result run_branches(struct flow_run *run, unsigned count)
{
    struct user_state *user = run->job.user;
    struct branch *branches = user_state_memory(user) ? calloc(count, sizeof *branches) : NULL;
    if (!branches) {
        for (; count > 0; count--, user->cycle++)
            refuse_for_memory(run);
        return STEP_FAILED;
    }
    run_side_by_side(branches, count, run);
    enum step_result result = STEP_LEFT_OUT;
    user->status = 0;
    run->cause = ERROR_KIND_NONE;
    for (const struct branch *branch = branches; branch < branches + count; branch++) {
        result = MAX(result, branch->run.result);
        user->status = MAX(user->status, branch->user.status);
        run->lacked_capture |= branch->run.lacked_capture;
        run->cause = run->cause ?: branch->run.cause;
    }
    user->cycle += count;
    free(branches);
    return result;
}

static void leave_out_branches(struct flow_run *run, unsigned count, enum step_result why)
{
    for (; count > 0; count--, run->job.user->cycle++) {
        aim_at_cycle(run);
        if (why == STEP_PASSED_OVER)
            step_pass_over(&run->job);
        else
            step_leave_out(&run->job, "its `parallel` was left out");
        if (why != STEP_LEFT_OUT)
            forget_captures(&run->job);
    }
}

static void run_parallel(const struct step *step, struct flow_run *run)
{
    struct recorder *recorder = &run->job.worker->recorder;
    unsigned group = run->job.op_index = recorder->phase_run->op_indexes[step->op];
    unsigned count = (unsigned)MIN(step->child_count, run->cycles.end - run->job.user->cycle);
    enum step_result result = step_begin_group(&run->job);
    if (result == STEP_PASSED) {
        struct op_times times = {run->job.due_ns, .sent_ns = fiber_now()};
        result = run_branches(run, count);
        times.ended_ns = fiber_now();
        if (result >= STEP_PASSED && result <= STEP_FAILED)
            recorder_add_group(recorder, group,
                               result == STEP_PASSED   ? OP_OK
                               : result == STEP_FAILED ? OP_FAILED
                                                       : OP_CUT_OFF,
                               times);
    } else if (result != STEP_CUT_OFF) {
        leave_out_branches(run, count, result);
    }
    run->result = MAX(run->result, result);
}

/* `once` and `setup` are of no use in part. */
static bool has_failed(const struct flow_run *run)
{
    return run->result == STEP_FAILED || (run->job.notes_failure && run->lacked_capture);
}

/* Returns whether the steps after it are to run. It recurses as deep as steps nest. */
static bool run_step(const struct step *step, struct flow_run *run)
{
    switch (step->kind) {
    case STEP_OP:
        run_op(run);
        break;
    case STEP_PARALLEL:
        run_parallel(step, run);
        break;
    case STEP_SEQUENCE:
        for (unsigned i = 0; i < step->child_count; i++)
            if (!run_step(&step->children[i], run))
                return false;
        return true;
    }
    run->job.due_ns = fiber_now();
    return run->job.user->cycle < run->cycles.end && scope_check() == 0 &&
           run->result != STEP_OUT_OF_ROWS && !(run->ends_on_failure && has_failed(run));
}

/* The ops that a failure or a cut-off keeps from running are still counted. */
static void run_flow(const struct step *flow, struct flow_run *run)
{
    run_step(flow, run);
    if (run->result == STEP_OUT_OF_ROWS)
        return;
    bool has_given_up = run->ends_on_failure && has_failed(run);
    for (struct user_state *user = run->job.user; user->cycle < run->cycles.end; user->cycle++) {
        aim_at_cycle(run);
        if (has_given_up) {
            step_leave_out(&run->job, "an earlier step failed");
            forget_captures(&run->job);
        } else {
            recorder_add_never_due(&run->job.worker->recorder, run->job.op_index);
            run->result = MAX(run->result, STEP_CUT_OFF);
        }
    }
}

static bool has_op(const struct flow_run *run, unsigned op_index)
{
    for (uint64_t i = 0; i < run->cycles.end - run->cycles.first; i++)
        if (run->ops[i] == op_index)
            return true;
    return false;
}

/* A stanza that had to wait for a free user did so because of the op that held the users up. So its
 * wait goes into the response time of that op, and not of whichever comes first. Under a deadline
 * it stays with the first, so that a stanza that is too late is not begun. */
static void place_wait(struct flow_run *run, struct op_time *wait)
{
    struct load_worker *worker = run->job.worker;
    *wait = (struct op_time){worker->slowest.op_index, clock_between(run->job.due_ns, fiber_now())};
    if (wait->time_ns < PUNCTUAL_NS) {
        worker->slowest.time_ns = 0;
    } else if (worker->ran_short && worker->slowest.time_ns > 0 &&
               worker->workload->deadline_ns == NEVER && wait->op_index != run->ops[0] &&
               has_op(run, wait->op_index)) {
        run->job.due_ns = fiber_now();
        run->job.wait = wait;
    }
}

static enum error_kind run_stanza(struct virtual_user *owner, struct user_state *user)
{
    struct phase_run *phase_run = owner->worker->cursor.phase_run;
    const struct phase *phase = &phase_run->phase;
    struct stanza_plan stanza = phase_stanza(phase, owner->item.unit);
    struct flow_run run = begin(owner, user, phase_run->sequence + stanza.offset,
                                phase_cycles_of(phase, owner->item.unit));
    run.job.due_ns = owner->item.due_ns;
    run.job.notes_failure = phase->role != PHASE_OF_LOAD;
    run.ends_on_failure = phase->ends_stanza_on_failure;
    struct op_time wait;
    place_wait(&run, &wait);
    run_flow(stanza.flow, &run);

    if (run.result == STEP_CUT_OFF && run.job.notes_failure)
        phase_run_note_failure(phase_run, "it was interrupted");
    if (run.result != STEP_OUT_OF_ROWS)
        recorder_add_stanza(&owner->worker->recorder, stanza.journey,
                            run.result == STEP_FAILED    ? STANZA_FAILED
                            : run.result == STEP_CUT_OFF ? STANZA_CUT_OFF
                                                         : STANZA_OK,
                            owner->item.due_ns, fiber_now());
    /* A closed loop must not spin on stanzas that can send nothing. */
    return run.result == STEP_LACKED_CAPTURE ? ERROR_KIND_TEMPLATE : run.cause;
}

static enum error_kind run_cycle(struct virtual_user *owner, struct user_state *user)
{
    if (UNLIKELY(owner->item.logged))
        return replay_run_item(owner, user);
    struct job job = {owner->worker,
                      owner->connections,
                      phase_run_op_of(owner->worker->cursor.phase_run, user->cycle),
                      user,
                      .due_ns = owner->item.due_ns,
                      .unit_due_ns = owner->item.due_ns};
    const struct op *op = job_op(&job);
    job.request = op->request;
    if (!op->script)
        return job_run(&job).cause;
    struct step_end end = step_run(&job);
    return end.result == STEP_LACKED_CAPTURE ? ERROR_KIND_TEMPLATE : end.cause;
}

enum error_kind flow_run_item(struct virtual_user *user, struct lasting_user *lasting)
{
    const struct phase_run *phase_run = user->worker->cursor.phase_run;
    const struct phase *phase = &phase_run->phase;
    uint64_t unit = user->item.unit;
    user->worker->recorder.last_begun_ns = fiber_now();
    if (lasting) {
        lasting->state.stanza = unit;
        enum error_kind cause = run_stanza(user, &lasting->state);
        rows_end_stanza(&lasting->state);
        return cause;
    }
    uint64_t stanza = phase->flow ? unit : unit / phase->sequence.count;
    struct user_state state = {
        phase_run->workload,        phase, stanza, .cycle = unit, .number = stanza,
        .shared = phase_run->shared};
    enum error_kind cause = phase->flow ? run_stanza(user, &state) : run_cycle(user, &state);
    if (state.memory)
        user_state_release(&state);
    return cause;
}

int flow_run_once(struct virtual_user *user, struct lasting_user *lasting)
{
    const struct phase_run *phase_run = user->worker->cursor.phase_run;
    const struct once_plan *once = &phase_run->phase.once;
    if (lasting->has_run_once || !once->flow)
        return 0;
    struct user_state *state = &lasting->state;
    uint64_t first = state->number * once->sequence.count;
    struct flow_run run = begin(user, state, phase_run->once,
                                (struct cycle_range){first, first + once->sequence.count});
    run.job.notes_failure = run.ends_on_failure = true;
    state->stanza = state->number;
    state->is_in_once = true;
    run_flow(once->flow, &run);
    rows_end_stanza(state);
    state->is_in_once = false;
    if (has_failed(&run))
        return -EPROTO;
    lasting->has_run_once = run.result <= STEP_PASSED;
    return lasting->has_run_once ? 0 : -ECANCELED;
}

void flow_refuse_item(struct virtual_user *user, const char *reason)
{
    struct recorder *recorder = &user->worker->recorder;
    const struct phase *phase = &recorder->phase_run->phase;
    struct cycle_range cycles = phase_cycles_of(phase, user->item.unit);
    for (uint64_t cycle = cycles.first; cycle < cycles.end; cycle++)
        recorder_add_skipped(recorder, phase_run_op_of(recorder->phase_run, cycle), reason);
    recorder_add_stanza(recorder, phase_stanza(phase, user->item.unit).journey, STANZA_FAILED,
                        user->item.due_ns, fiber_now());
}
