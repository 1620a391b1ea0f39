/* Telling the operator which servers a request has tried in vain, and why. Nothing here parks. */
#pragma once

#include "server/proxy/attempt.h"

/* Adds one that got as far as a server to its exchange's list, unless it failed for no fault of
 * that server. `result` is its negative code, or 1 if it is retried. */
void failed_attempts_add(const struct proxy_attempt *attempt, int result);

/* At the end of a request that has some: one line on standard error, within its route's limit. */
void failed_attempts_log(struct exchange *exchange, bool was_answered);
