/* What answers a request, and its metrics. */
#pragma once

#include "base/log.h"
#include "config/server/server.h"
#include "metrics/failure.h"
#include "metrics/metric.h"

struct exchange;

struct route {
    const struct route_config *config;
    int (*handle)(struct exchange *exchange);
    struct upstream **upstreams;   /* all of them, if it proxies */
    struct route_memory *memory;   /* owns the next three; NULL if it has none of them */
    struct hedge *hedge;           /* NULL if it does not */
    struct rate_limit *rate_limit; /* NULL for none */
    struct semaphore *capacity;    /* of an origin, or NULL */
    struct metric *queue_wait;     /* for that capacity */
    uint64_t ruled_names;          /* HTTP_BITs of the request's fields that its rules decide */
    struct log_limit failure_log_limit, recovery_log_limit;
    struct metric *requests, *errors, *failed, *duration,
        *in_flight; /* NULL if it is not counted */
};

/* `config` and `upstreams` must outlive the route. */
void route_init(struct route *route, const struct route_config *config,
                struct upstream **upstreams);

/* What a route knows of earlier requests passes to its like in the next generation. `twin` is that
 * earlier route, or NULL; `source` holds the route's settings. For worker 0, as is route_destroy.
 */
bool route_needs_memory(const struct route_config *config);
bool route_is_like(const struct route *route, const struct route_config *config);
void route_give_memory(struct route *route, struct server_config *source, const struct route *twin);

/* The route of requests that match no other, or cannot be read. */
void route_init_unmatched(struct route *route);

/* A route of weft's own, which the metrics leave out. It needs no route_destroy. */
void route_init_internal(struct route *route, int (*handle)(struct exchange *exchange));

void route_destroy(struct route *route);

/* The upstream for one request: a split draws one. NULL unless the route proxies. */
struct upstream *route_pick_upstream(const struct route *route);

void route_count_begin(struct route *route);
void route_count_end(struct route *route, unsigned status, enum failure failure,
                     uint64_t duration_ns);
