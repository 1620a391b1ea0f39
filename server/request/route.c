#include "server/request/route.h"

#include "base/memory.h"
#include "server/request/filter.h"

static struct filter_list new_list(size_t capacity, struct arena *arena)
{
    return (struct filter_list){must(arena_array(arena, capacity, sizeof(struct filter *))), 0};
}

static void add_if(bool condition, struct filter_list *list, const struct filter *filter)
{
    if (condition)
        list->items[list->count++] = filter;
}

void route_set_filters(struct route *route, const struct filter *const *filters, size_t count,
                       struct arena *arena)
{
    route->request_filters = new_list(count, arena);
    route->response_filters = new_list(count, arena);
    route->finish_filters = new_list(count, arena);
    route->filters = new_list(count, arena);
    for (size_t i = 0; i < count; i++) {
        add_if(filters[i]->on_request, &route->request_filters, filters[i]);
        add_if(filters[i]->on_response, &route->response_filters, filters[i]);
        add_if(filters[i]->on_finish, &route->finish_filters, filters[i]);
        add_if(true, &route->filters, filters[i]);
    }
}

void route_open_metrics(struct route *route)
{
    const char *name = route->config->name;
    route->requests = METRIC_OPEN(METRIC_REQUESTS, name);
    route->errors = METRIC_OPEN(METRIC_REQUEST_ERRORS, name);
    route->failed = METRIC_OPEN(METRIC_REQUESTS_FAILED, name);
    route->duration = METRIC_OPEN(METRIC_REQUEST_DURATION, name);
    route->in_flight = METRIC_OPEN(METRIC_REQUESTS_IN_FLIGHT, name);
}

void route_close_metrics(struct route *route)
{
    metric_close(route->requests);
    metric_close(route->errors);
    metric_close(route->failed);
    metric_close(route->duration);
    metric_close(route->in_flight);
}

void route_count_begin(struct route *route)
{
    if (route->requests)
        metric_add(route->in_flight, 1);
}

void route_count_end(struct route *route, const struct exchange_outcome *outcome)
{
    if (!route->requests)
        return;
    metric_count(route->requests, outcome->status);
    if (outcome->failure)
        metric_count(route->errors, outcome->failure);
    if (outcome->failure || outcome->status >= 500)
        metric_add(route->failed, 1);
    metric_observe(route->duration, outcome->duration_ns);
    metric_add(route->in_flight, -1);
}
