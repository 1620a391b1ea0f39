/* Sending a slow request to a second server, and relaying the answer that comes first. */
#pragma once

#include "server/overload/hedge_delay.h"
#include "server/proxy/attempt_chain.h"

bool hedging_is_safe(const struct exchange *exchange);

/* As attempt_chain_run, with a second chain beside `chain` once the hedge's delay has passed. */
MUST_CHECK int hedging_run(struct attempt_chain *chain, struct hedge *hedge);
