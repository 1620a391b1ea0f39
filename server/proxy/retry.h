/* Whether, when and where a request is sent again. */
#pragma once

#include "server/proxy/attempt.h"

/* The state of one chain of attempts. */
struct retry {
    struct proxy_request *request;
    struct http_call_options options; /* for the next attempt */
    uint64_t pause_ns;                /* before it */
    unsigned retries, refusals, unprocessed, unreached;
    bool has_moved_on; /* from the server whose reused connection died */
};

/* Returns 0 or -ENOMEM. */
MUST_CHECK int retry_begin(struct retry *retry, struct proxy_request *request);

/* For an attempt that has failed, or has a response that was not relayed. If it says yes, it has
 * charged the budget and made the retry ready. */
bool retry_wanted(struct retry *retry, const struct proxy_attempt *attempt);

/* Parks. */
MUST_CHECK int retry_back_off(struct retry *retry, struct timing *timing);

/* Takes a retry or a hedge from the upstream's budget. */
MUST_CHECK bool retry_afford(struct upstream *upstream);
