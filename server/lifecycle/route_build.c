/* The one file that names every filter and every handler. */
#include "server/lifecycle/route_build.h"

#include "server/filter/filters.h"
#include "server/handler/handlers.h"
#include "server/log/access_log.h"
#include "server/origin/origin.h"
#include "server/proxy/proxy.h"

/* A request meets the filters from the top down, and its response from the bottom up. The order of
 * the keys in the configuration does not matter. */
static const struct filter *(*const filters[])(struct route_builder *builder) = {
    access_log_filter,
    response_header_rules_filter, /* has the last word on the response's headers */
    server_timing_filter,
    request_id_filter,
    rate_limit_filter,
    max_body_filter,
    forwarded_headers_filter,
    path_rewrite_filter,
    request_header_rules_filter, /* has the last word on the request's */
};

static const struct handler *(*const handlers[])(struct route_builder *builder) = {
    [ROUTE_PROXY] = proxy_handler,         [ROUTE_RESPOND] = respond_handler,
    [ROUTE_REDIRECT] = redirect_handler,   [ROUTE_ORIGIN] = origin_handler,
    [ROUTE_UNMATCHED] = unmatched_handler,
};

void route_build(struct route_builder *builder)
{
    const struct filter *used[COUNT_OF(filters)];
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(filters); i++)
        if ((used[count] = filters[i](builder)))
            count++;
    route_set_filters(builder->route, used, count, builder->arena);
    builder->route->handler = handlers[builder->config->action](builder);
}
