/* Cancels and deadlines at waits. */
#include "tests/faults/faults.h"

#include "http/client.h"
#include "sched/worker.h"
#include "server/budget.h"
#include "server/flight.h"
#include "server/upstream_server.h"

#define SWEEP_PERIOD_NS (2 * MILLISECOND)

/* What is done to a scope, as a fiber below it begins to wait or once it has parked. */
struct blow {
    struct deferred deferred;
    void (*land)(struct scope *scope);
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

static bool is_in_strand(const char *kind)
{
    return strcmp(strand_current()->kind->name, kind) == 0;
}

static struct scope *current_request(void)
{
    struct scope *scope = scope_current();
    while (scope && scope->name != flight_name)
        scope = scope->parent;
    return scope;
}

static struct blow choose_blow(void)
{
    struct scope *request = current_request();
    if (request && plan_strikes(FAULT_CANCEL))
        return (struct blow){.land = cancel_request, .scope = request};
    if (request && plan_strikes(FAULT_DEADLINE))
        return (struct blow){.land = pass_deadline, .scope = request};
    if (is_in_strand("connection") && plan_strikes(FAULT_SHUTDOWN))
        return (struct blow){.land = shut_down, .scope = &strand_current()->root->own_scope};
    return (struct blow){0};
}

static void land(struct deferred *deferred)
{
    struct blow *blow = CONTAINER_OF(deferred, struct blow, deferred);
    blow->land(blow->scope);
}

static void begin_wait(struct blow *blow)
{
    *blow = choose_blow();
    if (!blow->land)
        return;
    blow->deferred.run = land;
    if (plan_roll(2))
        strand_defer(strand_current(), &blow->deferred);
    else
        land(&blow->deferred);
}

/* A wait that was over within the turn gets its blow as it ends. */
static void end_wait(struct blow *blow)
{
    if (!link_is_listed(&blow->deferred.link))
        return;
    link_remove(&blow->deferred.link);
    land(&blow->deferred);
}

#define WAIT(variable)                      \
    AT_EXIT(end_wait) struct blow variable; \
    begin_wait(&(variable))

WRAP(int, fiber_park, const char *what, uint64_t until_ns)
{
    WAIT(wait);
    return REAL(fiber_park)(what, until_ns);
}

WRAP(int, condition_wait, struct condition *condition, const char *what, uint64_t until_ns)
{
    WAIT(wait);
    return REAL(condition_wait)(condition, what, until_ns);
}

WRAP(int, fiber_safepoint, void)
{
    WAIT(wait);
    return REAL(fiber_safepoint)();
}

WRAP(int, fiber_stand_back, void)
{
    WAIT(wait);
    return REAL(fiber_stand_back)();
}

/* The pools are swept often, so that a case need not wait for them to empty. */
WRAP(int, fiber_sleep_until, uint64_t time_ns)
{
    WAIT(wait);
    return REAL(fiber_sleep_until)(is_in_strand("sweep") ? fiber_after(SWEEP_PERIOD_NS) : time_ns);
}

WRAP(bool, http_pool_expire, struct http_pool *pool, uint64_t idle_ns)
{
    return REAL(http_pool_expire)(pool, plan_is_settling() ? 0 : idle_ns);
}

/* Every case gets its retry or its hedge. */
WRAP(bool, budget_spend, struct budget *budget, uint64_t now_ns)
{
    (void)budget, (void)now_ns;
    return true;
}

WRAP(void, upstream_server_lease, struct upstream_server *server)
{
    tally_add(TALLY_LEASES, 1);
    REAL(upstream_server_lease)(server);
}

WRAP(void, upstream_server_release, struct upstream_server *server)
{
    tally_add(TALLY_LEASES, -1);
    REAL(upstream_server_release)(server);
}
