/* Limits the load that retries and hedges add to an upstream: a fifth of its recent requests, plus
 * ten a second. It reads no clock. */
#pragma once

#include "base/macros.h"

#include <stdbool.h>
#include <stdint.h>

struct retry_budget;

struct retry_budget *retry_budget_create(unsigned workers, uint64_t now_ns);
void retry_budget_destroy(struct retry_budget *budget);

/* For each request. It writes only to that worker's own memory. */
void retry_budget_earn(struct retry_budget *budget, unsigned worker_index);

/* From any worker. */
MUST_CHECK bool retry_budget_spend(struct retry_budget *budget, uint64_t now_ns);
