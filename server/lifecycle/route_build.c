/* The one file that names every filter and every handler. */
#include "server/lifecycle/route_build.h"

#include "server/auth/filters.h"
#include "server/compress/compress.h"
#include "server/files/files.h"
#include "server/filter/filters.h"
#include "server/handler/handlers.h"
#include "server/log/access_log.h"
#include "server/origin/origin.h"
#include "server/php/php.h"
#include "server/proxy/proxy.h"
#include "server/request/error_pages.h"

/* A request meets the filters from the top down, and its response from the bottom up. The order of
 * the keys in the configuration does not matter. */
static const struct filter *(*const filters[])(struct route_builder *builder) = {
    access_log_filter,
    compress_filter,              /* goes by the headers that the rules have set */
    response_header_rules_filter, /* has the last word on the response's other headers */
    server_timing_filter,
    request_id_filter,
    ip_access_filter,
    rate_limit_filter,
    cors_filter, /* before authentication, since a preflight has no credentials */
    max_body_filter,
    basic_auth_filter,
    jwt_filter,
    forward_auth_filter,
    rate_limit_by_identity_filter, /* a limit whose key needs the user */
    forwarded_headers_filter,
    path_rewrite_filter,
    sub_path_filter,
    request_header_rules_filter, /* has the last word on the request's */
    files_first_filter,
};

static const struct handler *(*const handlers[])(struct route_builder *builder) = {
    [ROUTE_PROXY] = proxy_handler,
    [ROUTE_FILES] = files_handler,
    [ROUTE_PHP] = php_handler,
    [ROUTE_RESPOND] = respond_handler,
    [ROUTE_REDIRECT] = redirect_handler,
    [ROUTE_ORIGIN] = origin_handler,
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
    builder->route->error_pages = error_pages_build(builder);
    builder->route->handler = handlers[builder->config->action](builder);
}
