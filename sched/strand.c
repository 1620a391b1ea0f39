#include "sched/strand.h"

#include "base/log.h"
#include "sched/internal.h"
#include "sched/supervisor.h"

#include <assert.h>

/* Fibers that keep waking each other give up the worker after so many switches. */
enum { SWITCHES_A_TURN = 128 };

/* The more strands may be waiting for a stack, the less often each tries. */
#define STACK_RETRY_NS (10 * MILLISECOND)
#define STACK_RETRY_A_STRAND_NS (100 * MICROSECOND)

struct strand *strand_current(void)
{
    return worker_self()->strand;
}

static void schedule(struct worker *worker, struct strand *strand)
{
    assert(strand->owner == worker && !strand->offered);
    if (strand->state == STRAND_WAITING) {
        strand->state = STRAND_SCHEDULED;
        strand_enqueue(&worker->ready, strand);
    }
}

void strand_make_ready(struct worker *worker, struct fiber *fiber)
{
    struct strand *strand = fiber->strand;
    count_own(&worker->wakes);
    fiber->state = FIBER_READY;
    fiber->next_ready = NULL;
    if (strand->first_ready)
        strand->last_ready->next_ready = fiber;
    else
        strand->first_ready = fiber;
    strand->last_ready = fiber;
    schedule(worker, strand);
}

void strand_defer(struct strand *strand, struct deferred *deferred)
{
    if (link_is_listed(&deferred->link))
        return;
    list_push(&strand->deferred, &deferred->link);
    if (strand->state == STRAND_WAITING)
        schedule(worker_self(), strand);
}

void strand_set_long_wait_hook(struct long_wait_hook *hook)
{
    strand_current()->long_wait_hook = hook;
}

static void resume(struct strand *strand, int cause)
{
    if (!strand->hibernating)
        return;
    timer_unset(&strand->hibernation_timer);
    strand_unpin(strand);
    strand->hibernating = false;
    strand->resumed = true;
    strand->resumed_by = (int16_t)cause;
    schedule(worker_self(), strand);
}

void strand_resume(struct strand *strand)
{
    resume(strand, 0);
}

static void hibernation_expired(struct timer *timer)
{
    resume(CONTAINER_OF(timer, struct strand, hibernation_timer), -ETIME);
}

static void retry_resuming(struct timer *timer)
{
    struct strand *strand = CONTAINER_OF(timer, struct strand, hibernation_timer);
    resume(strand, strand->resumed_by);
}

static void hibernate(struct worker *worker, struct strand *strand, uint64_t until_ns,
                      void (*fire)(struct timer *))
{
    strand->hibernating = true;
    strand->hibernation_timer.fire = fire;
    strand_pin(strand);
    wheel_add(&worker->wheel, &strand->hibernation_timer, until_ns);
}

void strand_hibernate(uint64_t until_ns)
{
    struct worker *worker = worker_self();
    assert(worker->fiber == worker->strand->root);
    hibernate(worker, worker->strand, until_ns, hibernation_expired);
    if (worker->strand->reason)
        resume(worker->strand, -ECANCELED);
}

void strand_launch(struct strand *strand, const struct strand_kind *kind, struct worker *owner)
{
    strand->kind = kind;
    strand->resumed = true;
    atomic_store_explicit(&strand->owner, owner, memory_order_relaxed);
    atomic_fetch_add_explicit(&owner->strands, 1, memory_order_relaxed);
    if (owner == worker_self())
        schedule(owner, strand);
    else
        mail_strand(strand);
}

static int root_main(void *argument)
{
    struct strand *strand = argument;
    return strand->kind->run(strand, strand->resumed_by);
}

static void start_root(struct worker *worker, struct strand *strand)
{
    struct supervisor *supervisor = supervisor_of(strand);
    strand->resumed = false;
    strand->root = fiber_create(strand, root_main, strand);
    if (!strand->root && strand->dispensable)
        return;
    if (strand->root) {
        scope_begin_root(strand->root, supervisor ? supervisor->scope.deadline_ns : NEVER);
    } else {
        log_warning_limited("no memory for a fiber's stack: work has to wait for one");
        uint64_t pause_ns = STACK_RETRY_NS + worker->strands * STACK_RETRY_A_STRAND_NS;
        hibernate(worker, strand, worker->now_ns + pause_ns, retry_resuming);
    }
}

static void release(struct worker *worker, struct strand *strand)
{
    struct supervisor *supervisor = supervisor_of(strand);
    atomic_fetch_sub_explicit(&worker->strands, 1, memory_order_relaxed);
    if (strand->kind->release)
        strand->kind->release(strand);
    if (supervisor)
        supervisor_count_out(supervisor);
}

static void end(struct worker *worker, struct strand *strand, int result)
{
    assert(list_is_empty(&strand->deferred) && list_is_empty(&strand->multishots));
    if (strand->shard)
        supervisor_forget(strand, result);
    /* Nobody can mail it any more, but earlier mail may be on its way. */
    strand->state = STRAND_ENDED;
    if (!atomic_load(&strand->mailed))
        release(worker, strand);
}

void strand_receive_mail(struct worker *worker, struct strand *strand)
{
    if (UNLIKELY(atomic_load(&strand->inspect_ticket)))
        inspect_answer(worker, strand);
    if (strand->state == STRAND_ENDED) {
        release(worker, strand);
        return;
    }
    struct supervisor *supervisor = supervisor_of(strand);
    if (supervisor && !strand->reason)
        strand->reason = atomic_load(&supervisor->reason);
    if (strand->reason && strand->root)
        scope_cancel(&strand->root->own_scope, strand->reason);
    if (strand->reason || (supervisor && atomic_load(&supervisor->resumes_all)))
        resume(strand, strand->reason ? -ECANCELED : -EINTR);
    if (strand->resumed)
        schedule(worker, strand);
    latch_wake_opened(strand);
}

struct turn {
    int result; /* of the root fiber, if it has ended */
    bool is_low_priority;
};

/* The stacks of many parked fibers do not fit in the CPU's cache. Each return into a cold frame
 * would wait for memory in its turn, so the next fiber's frames are fetched while this one runs. */
static void prefetch_next_fiber(const struct worker *worker, const struct strand *strand)
{
    const struct fiber *next = strand->first_ready;
    if (!next && worker->ready.first)
        next = worker->ready.first->first_ready;
    if (next) {
        context_prefetch(&next->context);
        __builtin_prefetch(next->next_ready);
    }
}

static struct turn run_fibers(struct worker *worker, struct strand *strand)
{
    struct turn turn = {0};
    for (unsigned switches = 0; strand->first_ready && switches < SWITCHES_A_TURN; switches++) {
        struct fiber *fiber = strand->first_ready;
        strand->first_ready = fiber->next_ready;
        prefetch_next_fiber(worker, strand);
        fiber_resume(worker, fiber);

        if (fiber->state == FIBER_YIELDED || fiber->state == FIBER_YIELDED_LOW_PRIORITY) {
            turn.is_low_priority = fiber->state == FIBER_YIELDED_LOW_PRIORITY;
            strand_make_ready(worker, fiber);
            break;
        }
        if (fiber->state == FIBER_ENDED) {
            if (fiber == strand->root) {
                strand->root = NULL;
                turn.result = fiber->result;
            }
            fiber_recycle(worker, fiber);
        }
    }
    return turn;
}

static void run_deferred(struct strand *strand)
{
    for (struct link *link; (link = list_pop(&strand->deferred));) {
        struct deferred *deferred = CONTAINER_OF(link, struct deferred, link);
        deferred->run(deferred);
    }
}

void strand_take_turn(struct worker *worker, struct strand *strand)
{
    worker->strand = strand;
    atomic_store_explicit(&worker->running, strand->kind->name, memory_order_relaxed);
    if (strand->resumed && !strand->root)
        start_root(worker, strand);
    struct turn turn = run_fibers(worker, strand);
    run_deferred(strand);

    uint64_t began_ns = worker->now_ns;
    worker->now_ns = clock_now();
    strand->cost_ns =
        (uint32_t)(turn.is_low_priority ? TIME_SLICE_NS : MIN(worker->now_ns - began_ns, SECOND));

    strand->is_low_priority = turn.is_low_priority;
    if (strand->first_ready || (strand->resumed && !strand->root))
        strand_enqueue(strand->is_low_priority ? &worker->low_priority : &worker->ready, strand);
    else if (strand->root || strand->hibernating)
        strand->state = STRAND_WAITING;
    else
        end(worker, strand, turn.result);
}
