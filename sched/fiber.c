#include "sched/internal.h"

#include <assert.h>

struct fiber *fiber_current(void)
{
    return worker_self()->fiber;
}

uint64_t fiber_now(void)
{
    return worker_self()->now_ns;
}

/* A fiber that has ended waits here, in its worker's free list, for its next job. */
static void fiber_main(struct context *context)
{
    struct fiber *fiber = CONTAINER_OF(context, struct fiber, context);
    for (;;) {
        int result = fiber->run(fiber->argument);
        scope_end_fiber(fiber, result);
        fiber->result = result;
        fiber->state = FIBER_ENDED;
        context_switch(context, &worker_self()->context);
    }
}

static void wait_expired(struct timer *timer)
{
    struct fiber *fiber = CONTAINER_OF(timer, struct fiber, timer);
    struct strand *strand = fiber->strand;
    if (timer->at_ns == fiber->limit_ns) {
        strand_unpin(strand);
        fiber_interrupt(fiber, fiber->limit_ns == fiber->scope->deadline_ns ? -ETIMEDOUT : -ETIME);
        return;
    }

    struct worker *worker = worker_self();
    struct long_wait_hook *hook = strand->long_wait_hook;
    wheel_add(&worker->wheel, timer, fiber->limit_ns);
    if (hook) {
        strand->long_wait_hook = NULL;
        worker->strand = strand;
        hook->run(hook);
    }
}

static struct fiber *allocate_fiber(void)
{
    return (struct fiber *)context_create(sizeof(struct fiber), fiber_main);
}

void fiber_make_reserve(struct worker *worker)
{
    struct fiber *fiber = allocate_fiber();
    if (fiber)
        freelist_put(&worker->fibers, &fiber->spare);
}

/* The last spare is a reserve. Connections may hold every other stack until a task ends them. */
static struct fiber *take_fiber(struct worker *worker, const struct strand *strand)
{
    if (worker->fibers.count <= 1) {
        struct fiber *fiber = allocate_fiber();
        if (fiber || !strand->may_use_reserve)
            return fiber;
    }
    struct spare *spare = freelist_take(&worker->fibers);
    return spare ? CONTAINER_OF(spare, struct fiber, spare) : NULL;
}

struct fiber *fiber_create(struct strand *strand, int (*run)(void *), void *argument)
{
    struct worker *worker = worker_self();
    struct fiber *fiber = take_fiber(worker, strand);
    if (!fiber)
        return NULL;
    fiber->strand = strand;
    fiber->run = run;
    fiber->argument = argument;
    fiber->timer.fire = wait_expired;
    metric_add(worker->runtime->live_fibers, 1);
    strand_make_ready(worker, fiber);
    return fiber;
}

void fiber_recycle(struct worker *worker, struct fiber *fiber)
{
    metric_add(worker->runtime->live_fibers, -1);
    freelist_put(&worker->fibers, &fiber->spare);
}

void fiber_destroy(struct spare *spare)
{
    context_destroy(&CONTAINER_OF(spare, struct fiber, spare)->context);
}

/* The one place where a fiber resumes. Whatever becomes of it is decided after its stack is left.
 */
void fiber_resume(struct worker *worker, struct fiber *fiber)
{
    assert(fiber->state == FIBER_READY);
    count_own(&worker->resumes);
    fiber->state = FIBER_RUNNING;
    worker->fiber = fiber;
    context_switch(&worker->context, &fiber->context);
    worker->fiber = NULL;
}

/* On a crowded worker every wait is longer, by the turns of the others. Hooks that all ran for that
 * reason would add to the load. */
static uint64_t long_wait_ns(const struct worker *worker, const struct long_wait_hook *hook)
{
    uint64_t crowd = atomic_load_explicit(&worker->strands, memory_order_relaxed);
    return hook->after_ns + MIN(crowd * 100 * MICROSECOND, 100 * MILLISECOND);
}

int fiber_park(const char *what, uint64_t until_ns)
{
    struct worker *worker = worker_self();
    struct fiber *fiber = worker->fiber;
    const struct scope *scope = fiber->scope;
    if (UNLIKELY(scope->reason))
        return -ECANCELED;
    if (UNLIKELY(worker_has_passed(worker, scope->deadline_ns)))
        return -ETIMEDOUT;
    if (UNLIKELY(worker_has_passed(worker, until_ns)))
        return -ETIME;

    const struct long_wait_hook *hook = fiber->strand->long_wait_hook;
    uint64_t alarm_ns = fiber->limit_ns = MIN(until_ns, scope->deadline_ns);
    if (hook)
        alarm_ns = MIN(alarm_ns, worker->now_ns + long_wait_ns(worker, hook));
    if (alarm_ns != NEVER) {
        wheel_add(&worker->wheel, &fiber->timer, alarm_ns);
        strand_pin(fiber->strand);
    }

    fiber->waits_for = what;
    fiber->parked_ns = worker->now_ns;
    fiber->state = FIBER_PARKED;
    context_switch(&fiber->context, &worker->context);
    return fiber->result;
}

void fiber_interrupt(struct fiber *fiber, int result)
{
    if (fiber->state != FIBER_PARKED)
        return;
    if (timer_is_set(&fiber->timer)) {
        timer_unset(&fiber->timer);
        strand_unpin(fiber->strand);
    }
    link_remove(&fiber->waiting);
    fiber->result = result;
    strand_make_ready(worker_self(), fiber);
}

void fiber_wake(struct fiber *fiber)
{
    fiber_interrupt(fiber, 0);
}

int fiber_sleep_until(uint64_t time_ns)
{
    int result;
    do
        result = fiber_park("sleep", time_ns);
    while (result == 0);
    return result == -ETIME ? 0 : result;
}

static int yield_as(enum fiber_state state)
{
    struct worker *worker = worker_self();
    worker->fiber->state = state;
    context_switch(&worker->fiber->context, &worker->context);
    return scope_check();
}

int fiber_yield(void)
{
    return yield_as(FIBER_YIELDED);
}

int fiber_yield_low_priority(void)
{
    return yield_as(FIBER_YIELDED_LOW_PRIORITY);
}

bool fiber_has_used_slice(void)
{
    return clock_now() - fiber_now() >= TIME_SLICE_NS;
}

int fiber_safepoint(void)
{
    return fiber_has_used_slice() ? fiber_yield_low_priority() : scope_check();
}

int fiber_safepoint_in_background(void)
{
    enum { SHORTEST_SLICE_NS = 20 * MICROSECOND };
    struct fiber *fiber = fiber_current();
    uint64_t now_ns = clock_now(), waited_ns = clock_between(fiber->parked_ns, fiber_now());
    if (now_ns - fiber_now() < MIN(MAX(waited_ns / 2, SHORTEST_SLICE_NS), TIME_SLICE_NS))
        return scope_check();
    fiber->parked_ns = now_ns;
    return fiber_yield_low_priority();
}

int condition_wait(struct condition *condition, const char *what, uint64_t until_ns)
{
    struct fiber *fiber = fiber_current();
    list_push(&condition->waiters, &fiber->waiting);
    int result = fiber_park(what, until_ns);
    link_remove(&fiber->waiting);
    return result;
}

void condition_broadcast(struct condition *condition)
{
    for (struct link *link; (link = list_pop(&condition->waiters));)
        fiber_wake(CONTAINER_OF(link, struct fiber, waiting));
}
