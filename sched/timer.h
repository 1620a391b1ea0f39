/* Timers that need no fiber. A timer fires on the worker that set it, outside any strand's turn,
 * and cannot park. Only a strand that is pinned may have one; timer_unset withdraws it. */
#pragma once

#include "sched/primitives/wheel.h"

/* Moves the timer if it is already set. NEVER unsets it. */
void timer_set(struct timer *timer, uint64_t at_ns);
