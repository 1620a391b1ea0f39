/* Refuses a request that no route matches. */
#include "server/handler/handlers.h"

static int serve(const struct handler *handler, struct exchange *exchange)
{
    (void)handler;
    return exchange_fail(exchange, FAILURE_NO_ROUTE, NULL);
}

const struct handler *unmatched_handler(struct route_builder *builder)
{
    (void)builder;
    static const struct handler handler = {serve};
    return &handler;
}
