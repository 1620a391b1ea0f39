/* An upstream's concurrency limit, shared by all workers. Requests over it wait here, where that
 * costs the upstream nothing. admission.h has the rules. */
#pragma once

#include "config/server/upstream.h"
#include "sched/latch.h"
#include "server/overload/admission_queue.h"

struct concurrency_limit;

/* One attempt's way through. The caller supplies the storage. */
struct permit {
    struct concurrency_limit *concurrency; /* NULL if there is no limit, or it was not let in */
    bool holds_place, owes_report;
    /* Past this, the attempt is no measure of the upstream's load, and should give up its place. */
    uint64_t expires_ns;
    struct admission_waiter waiter;
    struct latch decided;
};

/* NULL if the upstream has no limit. Both arguments must outlive the gate, which shows no gauges
 * once it is `retired`. */
struct concurrency_limit *concurrency_limit_create(const struct upstream_config *config,
                                                   const atomic_bool *retired);
void concurrency_limit_destroy(struct concurrency_limit *concurrency);

/* May park. The deadline is that of the current scope. Returns 0; -EBUSY if the queue is full;
 * -ETIME if the request can no longer be answered in time; or -ECANCELED. `concurrency` may be
 * NULL. */
MUST_CHECK int concurrency_limit_acquire(struct concurrency_limit *concurrency,
                                         struct permit *permit);

/* The same for work that is not worth a wait. */
MUST_CHECK bool concurrency_limit_try(struct concurrency_limit *concurrency, struct permit *permit);

/* These do nothing the second time. With `concurrency: auto`, the report also ends the hold on a
 * place: a long response is no load that the limiter could measure. */
void permit_report(struct permit *permit, enum outcome_kind outcome);
void permit_release(struct permit *permit);

/* Whether the limit follows the upstream's latency. */
bool concurrency_limit_is_adaptive(const struct concurrency_limit *concurrency);
