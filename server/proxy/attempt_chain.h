/* Attempts that follow one another, until one gives a response worth relaying. A hedged request has
 * two chains, which race. */
#pragma once

#include "server/proxy/attempt.h"

/* Starts with its `request`, its `timing`, and otherwise zeroes or the two hooks. */
struct attempt_chain {
    struct proxy_request *request;
    struct timing *timing;
    /* In place of attempt_await_turn; may be NULL. */
    int (*admit)(struct attempt_chain *chain, struct proxy_attempt *attempt);
    /* Before a response is relayed; may be NULL. A negative code drops the response. */
    int (*claim)(struct attempt_chain *chain, const struct proxy_attempt *attempt);

    const struct proxy_attempt *attempt; /* the one that waits for its response's head, if any */
    enum failure failure; /* of the last, unless the client or a deadline caused it */
    const char *cause;
};

/* Parks until a response has been relayed, or the chain has given up. Only the last attempt writes
 * a final head to the client. */
MUST_CHECK int attempt_chain_run(struct attempt_chain *chain);
