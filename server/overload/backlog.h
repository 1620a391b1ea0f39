/* Tells a queue that holds a burst from one that is overloaded. */
#pragma once

#include "base/clock.h"
#include "base/macros.h"

#include <stdbool.h>

/* A queue that is older than this is not a burst any more. */
#define BACKLOG_STANDING_NS (100 * MILLISECOND)
#define BACKLOG_OVERLOAD_LASTS_NS SECOND

struct backlog {
    unsigned length;
    unsigned longest;           /* since the queue was last empty */
    uint64_t standing_since_ns; /* when that was */
    uint64_t overloaded_until_ns;
    double lost_share;
};

static inline bool backlog_is_overloaded(const struct backlog *backlog, uint64_t now_ns)
{
    return now_ns < backlog->overloaded_until_ns;
}

/* Counts one more waiter. A fixed number of patient clients makes a queue that stands and does not
 * grow, which is no overload. */
static inline void backlog_grow(struct backlog *backlog, uint64_t now_ns)
{
    if (backlog->length++ == 0) {
        backlog->standing_since_ns = now_ns;
        backlog->longest = 0;
    }
    if (clock_between(backlog->standing_since_ns, now_ns) > BACKLOG_STANDING_NS &&
        backlog->length > backlog->longest)
        backlog->overloaded_until_ns = now_ns + BACKLOG_OVERLOAD_LASTS_NS;
    backlog->longest = MAX(backlog->longest, backlog->length);
}

/* One request that is lost may be chance. A share of them is overload, and gives true. */
static inline bool backlog_record_loss(struct backlog *backlog, bool lost, uint64_t now_ns)
{
    backlog->lost_share += (lost - backlog->lost_share) / 32;
    if (!lost || backlog->lost_share <= 0.15)
        return false;
    backlog->overloaded_until_ns = now_ns + BACKLOG_OVERLOAD_LASTS_NS;
    return true;
}
