/* Times the scheduler's own steps on one worker, and prints the rows of a table. */
#include "sched/runtime.h"
#include "sched/scope.h"

#include <stdio.h>

enum { REPEATS = 1000000 };

static int end_at_once(void *argument)
{
    (void)argument;
    return 0;
}

static int wake_and_wait(void *fiber)
{
    fiber_wake(fiber);
    IGNORE(fiber_park("benchmark", NEVER));
    return 0;
}

static struct fiber *partner;

static int echo_wakes(void *fiber)
{
    partner = fiber_current();
    do
        fiber_wake(fiber);
    while (fiber_park("benchmark", NEVER) == 0);
    return 0;
}

static int switch_and_back(void)
{
    fiber_wake(partner);
    return fiber_park("benchmark", NEVER);
}

static int spawn_and_join(void)
{
    SCOPE(parent, SCOPE_SUPERVISE, NEVER);
    TRY(scope_spawn(&parent, "child", end_at_once, NULL, NULL));
    return scope_join(&parent);
}

static int enter_and_leave(void)
{
    SCOPE(scope, SCOPE_SUPERVISE, fiber_after(SECOND));
    return scope_check();
}

static int spawn_and_cancel(void)
{
    SCOPE(parent, SCOPE_SUPERVISE, NEVER);
    TRY(scope_spawn(&parent, "child", wake_and_wait, fiber_current(), NULL));
    return fiber_park("benchmark", NEVER);
}

static int measure(const char *name, int (*step)(void), unsigned per_step)
{
    uint64_t began_ns = clock_now();
    for (unsigned i = 0; i < REPEATS; i++)
        TRY(step());
    printf("| %s | %.0f ns |\n", name, (double)(clock_now() - began_ns) / REPEATS / per_step);
    return 0;
}

static int measure_all(void *argument)
{
    (void)argument;
    SCOPE(all, SCOPE_SUPERVISE, NEVER);
    TRY(scope_spawn(&all, "partner", echo_wakes, fiber_current(), NULL));
    TRY(fiber_park("benchmark", NEVER));
    TRY(measure("waking a fiber and switching to it", switch_and_back, 2));
    TRY(measure("entering and leaving a scope", enter_and_leave, 1));
    TRY(measure("spawning a fiber and joining it", spawn_and_join, 1));
    return measure("spawning one, cancelling its wait and joining it", spawn_and_cancel, 1);
}

int main(void)
{
    return runtime_run(&(struct runtime_options){.workers = 1}, measure_all, NULL) < 0;
}
