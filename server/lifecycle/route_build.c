/* The one file that names every filter and every handler. */
#include "server/lifecycle/route_build.h"

#include "server/auth/filters.h"
#include "server/cache/handler.h"
#include "server/compress/compress.h"
#include "server/dispatch/error_pages.h"
#include "server/files/files.h"
#include "server/filter/filters.h"
#include "server/handler/handlers.h"
#include "server/log/access_log.h"
#include "server/origin/origin.h"
#include "server/php/cgi_client.h"
#include "server/php/php.h"
#include "server/trace/trace_filter.h"

struct filter_row {
    const struct filter *(*build)(struct route_builder *builder);
    bool explains; /* it only rewrites or refuses, at once, so a dry run can include it */
};

/* A request meets the filters from the top down, and its response from the bottom up. The order of
 * the keys in the configuration does not matter. */
static const struct filter_row filters[] = {
    /* Before the log, which shows the trace id. */
    {.build = trace_filter},
    {.build = access_log_filter},
    /* Goes by the headers that the rules have set. */
    {.build = compress_filter},
    /* Has the last word on the response's other headers. */
    {.build = response_header_rules_filter, .explains = true},
    {.build = server_timing_filter},
    {.build = request_id_filter},
    {.build = ip_access_filter, .explains = true},
    {.build = rate_limit_filter},
    /* Before authentication, since a preflight has no credentials. */
    {.build = cors_filter, .explains = true},
    {.build = max_body_filter, .explains = true},
    {.build = basic_auth_filter},
    {.build = jwt_filter},
    {.build = forward_auth_filter},
    /* A limit whose key needs the user. */
    {.build = rate_limit_by_identity_filter},
    {.build = forwarded_headers_filter, .explains = true},
    {.build = path_rewrite_filter, .explains = true},
    {.build = sub_path_filter, .explains = true},
    /* Has the last word on the request's headers. */
    {.build = request_header_rules_filter, .explains = true},
    {.build = files_first_filter},
    {.build = cgi_client_filter},
};

static const struct handler *(*const handlers[])(struct route_builder *builder) = {
    [ROUTE_PROXY] = cached_proxy_handler,
    [ROUTE_FILES] = files_handler,
    [ROUTE_PHP] = php_handler,
    [ROUTE_RESPOND] = respond_handler,
    [ROUTE_REDIRECT] = redirect_handler,
    [ROUTE_ORIGIN] = origin_handler,
    [ROUTE_UNMATCHED] = unmatched_handler,
};

void route_build_filters(struct route_builder *builder, enum filter_selection selection)
{
    const struct filter *used[COUNT_OF(filters)];
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(filters); i++)
        if ((selection == FILTERS_ALL || filters[i].explains) &&
            (used[count] = filters[i].build(builder)))
            count++;
    route_set_filters(builder->route, used, count, builder->arena);
}

void route_build(struct route_builder *builder)
{
    route_build_filters(builder, FILTERS_ALL);
    builder->route->error_pages = error_pages_build(builder);
    builder->route->handler = handlers[builder->config->action](builder);
}
