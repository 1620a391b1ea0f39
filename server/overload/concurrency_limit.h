/* An upstream's concurrency limit, shared by all workers. Requests over the limit wait here, where
 * waiting costs the upstream nothing. admission_queue.h has the rules. */
#pragma once

#include "config/server/upstream.h"
#include "sched/latch.h"
#include "server/overload/admission_queue.h"

struct concurrency_limit;
struct concurrency_places;

/* What decides a request's turn in the queue. */
struct applicant {
    enum route_priority priority;
    uint64_t tenant;          /* a keyed hash; 0 without `queue.fair` */
    bool has_client_deadline; /* giving up for it does not count as a shed */
};

/* One attempt's place within the limit. The caller supplies the storage. */
struct permit {
    struct concurrency_limit *concurrency; /* NULL if there is no limit, or it was not let in */
    bool holds_place, owes_report;
    /* Past this, the attempt is no measure of the upstream's load, and should give up its place. */
    uint64_t expires_ns;
    struct admission_waiter waiter;
    struct latch decided;
};

/* NULL if the upstream has no limit. `config` and `retired` must outlive the result, which reports
 * no gauges once `retired` is set. Places that are kept under `predecessor`, which may be NULL,
 * count against the new limit too. */
struct concurrency_limit *concurrency_limit_create(const struct upstream_config *config,
                                                   const atomic_bool *retired,
                                                   const struct concurrency_limit *predecessor);
void concurrency_limit_destroy(struct concurrency_limit *concurrency);

/* May park. The deadline is that of the current scope. Returns 0; -EBUSY if the queue is full;
 * -ETIME if the request can no longer be answered in time; or -ECANCELED. `concurrency` may be
 * NULL. */
MUST_CHECK int concurrency_limit_acquire(struct concurrency_limit *concurrency,
                                         struct applicant applicant, struct permit *permit);

/* Takes a place only if one is free now. For work that is not worth a wait, such as a hedge. */
MUST_CHECK bool concurrency_limit_try(struct concurrency_limit *concurrency,
                                      struct applicant applicant, struct permit *permit);

/* Each does nothing the second time. With `concurrency: auto`, the report also releases the place,
 * as the time of a long response body says nothing about the upstream's load. */
void permit_report(struct permit *permit, enum outcome_kind outcome);
void permit_release(struct permit *permit);

/* The place of a connection that may outlive the limit. */
struct kept_place {
    struct concurrency_places *places; /* NULL for none */
    struct admission_account account;
    uint64_t admitted_ns;
};

/* After the report: takes the place from the permit, if it has one, until kept_place_leave. */
struct kept_place permit_keep_place(struct permit *permit);
void kept_place_leave(const struct kept_place *place);

/* Whether the limit follows the upstream's latency. */
bool concurrency_limit_is_adaptive(const struct concurrency_limit *concurrency);
