/* Refuses a request that announces a body past `max_body`, before any of the body is read. One of
 * unknown length is counted by exchange_read_body. */
#include "server/filter/filters.h"

static int on_request(const struct filter *filter, struct exchange *exchange)
{
    (void)filter;
    return exchange->request.length > exchange->route->config->max_body
               ? exchange_refuse_body(exchange)
               : FILTER_CONTINUE;
}

const struct filter *max_body_filter(struct route_builder *builder)
{
    static const struct filter filter = {.on_request = on_request};
    return builder->config->max_body < UINT64_MAX ? &filter : NULL;
}
