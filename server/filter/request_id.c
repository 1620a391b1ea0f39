/* Puts the request's id on its response. */
#include "server/filter/filters.h"

#include "server/request/request_id.h"

static int add_id(const struct filter *filter, struct exchange *exchange,
                  struct http_head *response)
{
    (void)filter;
    return request_id_set_field(exchange, &response->fields);
}

static int echo_id(const struct filter *filter, struct exchange *exchange,
                   struct http_head *response)
{
    return exchange->forwarding.request_id.size > 0 ? add_id(filter, exchange, response) : 0;
}

/* An origin stands in for any server in a benchmark, so it makes no id of its own. */
const struct filter *request_id_filter(struct route_builder *builder)
{
    static const struct filter adding = {.on_response = add_id}, echoing = {.on_response = echo_id};
    return builder->config->action == ROUTE_ORIGIN ? &echoing : &adding;
}
