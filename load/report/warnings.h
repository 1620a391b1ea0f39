/* Warns when a result may mislead, as when the generator could not keep up. */
#pragma once

#include "base/clock.h"
#include "load/result/result.h"

/* Past these, the generator may be the limit: a worker's share of a CPU, and the wait to send. */
#define SATURATED_CPU 0.9
#define TOLERATED_WAIT_NS (10 * MILLISECOND)

/* Adds those that the result's totals show. */
void warnings_add(struct result *result);
