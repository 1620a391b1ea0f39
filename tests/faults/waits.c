/* Cancels, deadlines and holds at waits. */
#include "tests/faults/faults.h"

#include "http/client/client.h"
#include "sched/internal.h"
#include "server/overload/retry_budget.h"
#include "server/request/request_scope.h"
#include "server/upstream/upstream_server.h"

#define REAP_PERIOD_NS (2 * MILLISECOND)

/* What is done to a scope, as a fiber below it begins to wait or once it has parked. */
struct interruption {
    struct deferred deferred;
    void (*apply)(struct scope *scope);
    struct scope *scope;
};

static void cancel_request(struct scope *scope)
{
    scope_cancel(scope, CANCEL_REQUESTED);
}

static void pass_deadline(struct scope *scope)
{
    scope->deadline_ns = fiber_now();
    if (scope->fiber->scope == scope)
        fiber_interrupt(scope->fiber, -ETIMEDOUT);
    LIST_FOR_EACH(link, &scope->children)
        pass_deadline(CONTAINER_OF(link, struct scope, sibling));
}

static void shut_down(struct scope *scope)
{
    scope->fiber->strand->reason = CANCEL_SHUTDOWN;
    scope_cancel(scope, CANCEL_SHUTDOWN);
}

bool is_in_strand(const char *kind)
{
    return strcmp(strand_current()->kind->name, kind) == 0;
}

struct scope *scope_called(const char *name)
{
    struct scope *scope = scope_current();
    while (scope && strcmp(scope->name, name) != 0)
        scope = scope->parent;
    return scope;
}

static struct interruption choose_interruption(void)
{
    struct scope *request = scope_called(request_scope_name),
                 *timed = request ?: scope_called("checking");
    if (request && plan_strikes(FAULT_CANCEL))
        return (struct interruption){.apply = cancel_request, .scope = request};
    if (timed && plan_strikes(FAULT_DEADLINE))
        return (struct interruption){.apply = pass_deadline, .scope = timed};
    if (is_in_strand("connection") && plan_strikes(FAULT_SHUTDOWN))
        return (struct interruption){.apply = shut_down,
                                     .scope = &strand_current()->root->own_scope};
    return (struct interruption){0};
}

static void apply(struct deferred *deferred)
{
    struct interruption *interruption = CONTAINER_OF(deferred, struct interruption, deferred);
    interruption->apply(interruption->scope);
}

static void begin_wait(struct interruption *interruption)
{
    *interruption = choose_interruption();
    if (!interruption->apply)
        return;
    counter_add(COUNTER_FILL_STRIKES, is_in_strand("cache fill"));
    interruption->deferred.run = apply;
    if (plan_roll(2))
        strand_defer(strand_current(), &interruption->deferred);
    else
        apply(&interruption->deferred);
}

/* A wait that was over within the turn gets its interruption as it ends. */
static void end_wait(struct interruption *interruption)
{
    if (!link_is_listed(&interruption->deferred.link))
        return;
    link_remove(&interruption->deferred.link);
    apply(&interruption->deferred);
}

#define WAIT(variable)                              \
    AT_EXIT(end_wait) struct interruption variable; \
    begin_wait(&(variable))

int REAL(fiber_sleep_until)(uint64_t time_ns);

/* Meanwhile the test changes what the fiber depends on. */
static int maybe_hold(int result)
{
    if (result < 0 || !is_in_strand("connection") || !plan_strikes(FAULT_HOLD))
        return result;
    SHIELD(holding);
    while (plan_holds())
        IGNORE(REAL(fiber_sleep_until)(fiber_after(MILLISECOND)));
    return result;
}

WRAP(int, fiber_park, const char *what, uint64_t until_ns)
{
    WAIT(wait);
    return maybe_hold(REAL(fiber_park)(what, until_ns));
}

WRAP(int, condition_wait, struct condition *condition, const char *what, uint64_t until_ns)
{
    WAIT(wait);
    return maybe_hold(REAL(condition_wait)(condition, what, until_ns));
}

WRAP(int, fiber_safepoint, void)
{
    WAIT(wait);
    return REAL(fiber_safepoint)();
}

WRAP(int, fiber_yield_low_priority, void)
{
    WAIT(wait);
    return REAL(fiber_yield_low_priority)();
}

/* Pools are reaped often, and so is an address that has gone, and an authority is polled often, so
 * that a case need not wait. The cache of files empties itself when it is told to stop. */
WRAP(int, fiber_sleep_until, uint64_t time_ns)
{
    WAIT(wait);
    bool keeps_files = is_in_strand("file cache");
    bool hurries = keeps_files || is_in_strand("idle reaper") || is_in_strand("renewals") ||
                   strcmp(fiber_current()->own_scope.name, "address") == 0;
    int result = REAL(fiber_sleep_until)(hurries ? fiber_after(REAP_PERIOD_NS) : time_ns);
    return keeps_files && plan_is_settling() ? -ECANCELED : result;
}

WRAP(bool, http_pool_expire, struct http_pool *pool, uint64_t idle_ns)
{
    return REAL(http_pool_expire)(pool, plan_is_settling() ? 0 : idle_ns);
}

/* Every case gets its retry or its hedge. */
WRAP(bool, retry_budget_spend, struct retry_budget *budget, uint64_t now_ns)
{
    (void)budget, (void)now_ns;
    return true;
}

WRAP(void, upstream_server_lease, struct upstream_server *server)
{
    counter_add(COUNTER_LEASES, 1);
    REAL(upstream_server_lease)(server);
}

WRAP(void, upstream_server_release, struct upstream_server *server)
{
    counter_add(COUNTER_LEASES, -1);
    REAL(upstream_server_release)(server);
}
