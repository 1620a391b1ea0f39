/* Telling the operator which servers a request has tried in vain, and why. Nothing here parks. */
#pragma once

#include "base/log.h"
#include "server/proxy/attempt.h"

/* Adds one that got as far as a server to its exchange's list, unless it failed for no fault of
 * that server. `result` is its negative code, or above 0 if it is retried. */
void failed_attempts_add(const struct proxy_attempt *attempt, int result);

/* One route's. Requests that were saved have a limit of their own, so that they hide none that was
 * lost. */
struct failed_attempts_log {
    struct log_limit failures, recoveries;
};

/* At the end of a request that has some: one line on standard error, within those limits. */
void failed_attempts_log(struct failed_attempts_log *log, const struct exchange_outcome *outcome,
                         bool was_answered);
