/* What retries and hedges may add to an upstream's load: a fifth of its recent requests, and ten a
 * second. It reads no clock. */
#pragma once

#include "base/macros.h"

#include <stdbool.h>
#include <stdint.h>

struct budget;

struct budget *budget_create(unsigned workers, uint64_t now_ns);
void budget_destroy(struct budget *budget);

/* For each request. It writes only to that worker's own memory. */
void budget_earn(struct budget *budget, unsigned worker_index);

/* From any worker. */
MUST_CHECK bool budget_spend(struct budget *budget, uint64_t now_ns);
