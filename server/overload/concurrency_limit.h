/* An upstream's concurrency limit, shared by all workers. Requests over it wait here, where that
 * costs the upstream nothing. admission.h has the rules. */
#pragma once

#include "config/server/upstream.h"
#include "sched/latch.h"
#include "server/overload/admission_queue.h"

struct gate;

/* One attempt's way through. The caller supplies the storage. */
struct pass {
    struct gate *gate; /* NULL if there is no limit, or it was not let in */
    bool holds_place, owes_report;
    /* Past this, the attempt is no measure of the upstream's load, and should give up its place. */
    uint64_t expires_ns;
    struct applicant applicant;
    struct latch decided;
};

/* NULL if the upstream has no limit. Both arguments must outlive the gate, which shows no gauges
 * once it is `retired`. */
struct gate *gate_create(const struct upstream_config *config, const atomic_bool *retired);
void gate_destroy(struct gate *gate);

/* May park. The deadline is that of the current scope. Returns 0; -EBUSY if the queue is full;
 * -ETIME if the request can no longer be answered in time; or -ECANCELED. `gate` may be NULL. */
MUST_CHECK int gate_enter(struct gate *gate, struct pass *pass);

/* The same for work that is not worth a wait. */
MUST_CHECK bool gate_try(struct gate *gate, struct pass *pass);

/* These do nothing the second time. With `concurrency: auto`, the report also ends the hold on a
 * place: a long response is no load that the limiter could measure. */
void gate_report(struct pass *pass, enum outcome_kind outcome);
void gate_leave(struct pass *pass);

/* Whether the limit follows the upstream's latency. */
bool gate_is_adaptive(const struct gate *gate);
