/* A route, ready to serve: its filters, its handler and its metrics. */
#pragma once

#include "base/log.h"
#include "config/route/route.h"
#include "metrics/metric.h"
#include "server/request/outcome.h"

struct filter_list {
    const struct filter **items;
    size_t count;
};

/* An empty list has no `items`, and C allows no arithmetic on NULL. */
#define FOR_EACH_FILTER(name, list)                                                         \
    for (const struct filter **at_ = (list).items, **end_ = at_ ? at_ + (list).count : at_, \
                             *(name);                                                       \
         at_ != end_ && ((name) = *at_++, true);)

#define FOR_EACH_FILTER_REVERSED(name, list)                                                   \
    for (const struct filter **end_ = (list).items, **at_ = end_ ? end_ + (list).count : end_, \
                             *(name);                                                          \
         at_ != end_ && ((name) = *--at_, true);)

struct route {
    const struct route_config *config;
    struct filter_list request_filters, response_filters, finish_filters; /* those with that hook */
    struct filter_list filters;                                           /* all */
    const struct handler *handler;
    const struct error_pages *error_pages; /* NULL for none */
    struct metric *requests, *errors, *failed, *duration,
        *in_flight; /* NULL if it is not counted */
    struct log_limit log_limit;
    struct route_state_use *states; /* see route_builder.h */
};

/* For set-up. The filters are in the order in which a request meets them. */
void route_set_filters(struct route *route, const struct filter *const *filters, size_t count,
                       struct arena *arena);

void route_open_metrics(struct route *route);
void route_close_metrics(struct route *route);

void route_count_begin(struct route *route);
void route_count_end(struct route *route, const struct exchange_outcome *outcome);
