/* A thread that reports what the workers cannot notice themselves: one that is stuck, and a wake-up
 * that was lost. It logs them and counts them, and repairs nothing. */
#pragma once

#include "sched/internal.h"

struct monitor;

/* NULL, with a warning, if the thread cannot start. */
struct monitor *monitor_start(struct runtime *runtime, uint64_t period_ns);
void monitor_stop(struct monitor *monitor);
