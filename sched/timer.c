#include "sched/timer.h"

#include "sched/internal.h"

void timer_set(struct timer *timer, uint64_t at_ns)
{
    timer_unset(timer);
    if (at_ns != NEVER)
        wheel_add(&worker_self()->wheel, timer, at_ns);
}
