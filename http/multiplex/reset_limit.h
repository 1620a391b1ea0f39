/* A rate limit on the stream resets that a client sends or provokes. Nothing here reads a clock.
 * Zeroes are a new connection. */
#pragma once

#include "base/clock.h"
#include "base/macros.h"

#include <stdbool.h>

enum { HTTP_RESET_BURST = 1000, HTTP_RESETS_A_SECOND = 100 };

#define HTTP_RESET_COST_NS (SECOND / HTTP_RESETS_A_SECOND)

struct http_reset_limit {
    uint64_t paid_ns; /* when the bucket will be full again */
};

/* Returns whether this reset is within the limit. */
static inline bool http_reset_limit_charge(struct http_reset_limit *limit, uint64_t now_ns)
{
    limit->paid_ns = MAX(limit->paid_ns, now_ns) + HTTP_RESET_COST_NS;
    return limit->paid_ns - now_ns <= HTTP_RESET_BURST * HTTP_RESET_COST_NS;
}

/* Each stream that completes allows one more reset, so a busy client may cancel in proportion. */
static inline void http_reset_limit_credit(struct http_reset_limit *limit)
{
    limit->paid_ns -= MIN(limit->paid_ns, HTTP_RESET_COST_NS);
}
