#include "sched/scope.h"

#include "base/log.h"
#include "sched/internal.h"
#include "sched/supervisor.h"

#include <assert.h>

struct scope *scope_current(void)
{
    return fiber_current()->scope;
}

int scope_check(void)
{
    const struct worker *worker = worker_self();
    const struct scope *scope = worker->fiber->scope;
    if (scope->reason)
        return -ECANCELED;
    return worker_has_passed(worker, scope->deadline_ns) ? -ETIMEDOUT : 0;
}

static void begin(struct scope *scope, struct fiber *fiber, struct scope *parent, const char *name)
{
    *scope = (struct scope){.name = name, .parent = parent, .fiber = fiber, .deadline_ns = NEVER};
    fiber->scope = scope;
}

static void inherit(struct scope *scope, uint64_t deadline_ns)
{
    scope->deadline_ns = MIN(deadline_ns, scope->parent->deadline_ns);
    scope->reason = scope->parent->reason;
    list_push(&scope->parent->children, &scope->sibling);
}

void scope_enter(struct scope *scope, const char *name, enum scope_policy policy,
                 uint64_t deadline_ns)
{
    struct fiber *fiber = fiber_current();
    begin(scope, fiber, fiber->scope, name);
    inherit(scope, deadline_ns);
    scope->policy = policy;
}

/* A shield is not among its parent's children, so no cancel reaches it. The parent still cannot end
 * first, because the same fiber has to leave both. */
void scope_enter_shield(struct scope *scope, const char *name)
{
    struct fiber *fiber = fiber_current();
    begin(scope, fiber, fiber->scope, name);
}

void scope_begin_root(struct fiber *fiber, uint64_t deadline_ns)
{
    begin(&fiber->own_scope, fiber, NULL, fiber->strand->kind->name);
    fiber->own_scope.deadline_ns = deadline_ns;
    fiber->own_scope.reason = fiber->strand->reason;
}

int scope_spawn(struct scope *parent, const char *name, int (*run)(void *argument), void *argument,
                struct scope **child)
{
    if (parent->closed)
        return -ESHUTDOWN;
    struct fiber *fiber = fiber_create(parent->fiber->strand, run, argument);
    if (!fiber)
        return -ENOMEM;
    begin(&fiber->own_scope, fiber, parent, name);
    inherit(&fiber->own_scope, NEVER);
    if (child)
        *child = &fiber->own_scope;
    return 0;
}

void scope_cancel(struct scope *scope, enum cancel_reason reason)
{
    if (scope->reason)
        return;
    scope->reason = reason;
    if (scope->fiber->scope == scope)
        fiber_interrupt(scope->fiber, -ECANCELED);
    LIST_FOR_EACH(link, &scope->children)
        scope_cancel(CONTAINER_OF(link, struct scope, sibling), reason);
    if (scope->supervisor)
        supervisor_cancel(scope->supervisor, reason);
}

int scope_add_cleanup(struct scope *scope, struct cleanup *cleanup)
{
    if (scope->closed)
        return -ESHUTDOWN;
    cleanup->earlier = scope->cleanups;
    scope->cleanups = cleanup;
    return 0;
}

/* Whether `inner` lies below `outer`, in this strand or in one that `outer` supervises. */
static bool is_below(const struct scope *inner, const struct scope *outer)
{
    do {
        struct supervisor *supervisor = supervisor_of(inner->fiber->strand);
        inner = inner->parent ? inner->parent : supervisor ? &supervisor->scope : NULL;
    } while (inner && inner != outer);
    return inner;
}

static int await_children(struct scope *scope)
{
    while (!list_is_empty(&scope->children))
        TRY(condition_wait(&scope->childless, "join", NEVER));
    return scope->supervisor ? supervisor_await(scope->supervisor) : 0;
}

static void run_cleanups(struct scope *scope)
{
    for (struct cleanup *cleanup; (cleanup = scope->cleanups);) {
        const char *name = cleanup->name;
        scope->cleanups = cleanup->earlier;
        int result = cleanup->run(cleanup);
        if (result < 0)
            log_warning("%s: cleanup \"%s\" failed: %s", scope->name, name, error_text(result));
    }
}

int scope_join(struct scope *scope)
{
    struct scope *current = scope_current();
    if (is_below(current, scope))
        return -EDEADLK;
    if (scope == current) {
        /* Whatever would interrupt this wait reaches the children too, and they end. */
        SHIELD(joining);
        IGNORE(await_children(scope));
    } else {
        TRY(await_children(scope));
    }
    return scope->result;
}

static void close_scope(struct scope *scope)
{
    assert(scope == scope_current());
    scope->closed = true;
    if (list_is_empty(&scope->children) && !scope->cleanups && !scope->supervisor)
        return;
    scope_cancel(scope, CANCEL_SCOPE_LEFT);
    SHIELD(closing);
    IGNORE(await_children(scope));
    run_cleanups(scope);
}

static void detach(struct scope *scope)
{
    struct scope *parent = scope->parent;
    link_remove(&scope->sibling);
    if (parent && list_is_empty(&parent->children) && condition_has_waiters(&parent->childless))
        condition_broadcast(&parent->childless);
}

void scope_leave(struct scope *scope)
{
    close_scope(scope);
    scope->fiber->scope = scope->parent;
    detach(scope);
}

static void apply_policy(struct scope *scope, int result)
{
    bool failed = result < 0;
    if (failed && scope->failures++ == 0 && !scope->decided)
        scope->result = result;
    if (!scope->decided && scope->policy == (failed ? SCOPE_FAIL_FAST : SCOPE_RACE)) {
        scope->decided = true;
        scope->result = result;
        scope_cancel(scope, failed ? CANCEL_SIBLING_FAILED : CANCEL_RACE_DECIDED);
    }
}

void scope_end_fiber(struct fiber *fiber, int result)
{
    struct scope *scope = &fiber->own_scope;
    close_scope(scope);
    if (scope->parent) {
        detach(scope);
        apply_policy(scope->parent, result);
    }
}
