/* A step that a route's requests or responses pass through, before and after its handler. All
 * workers share a filter. server/lifecycle/route_build.c lists the filters in their order. */
#pragma once

#include "server/request/exchange.h"
#include "server/request/route_builder.h"

enum { FILTER_CONTINUE = 0, FILTER_ANSWERED = 1 };

/* The first member of each filter's own struct. Any hook may be NULL, and costs nothing then. Only
 * on_request may park. */
struct filter {
    /* In the request's scope. Returns one of the two above, or what exchange_fail gives. Unless it
     * continues, no later filter sees the request, and neither does the handler. */
    int (*on_request)(const struct filter *filter, struct exchange *exchange);
    void (*on_request_trailers)(const struct filter *filter, struct exchange *exchange,
                                struct http_fields *trailers);

    /* The hooks for responses run in reverse order, whether on_request has or not. */
    void (*on_interim_response)(const struct filter *filter, struct exchange *exchange,
                                struct http_head *response);
    /* For each final head, weft's own errors too. It may call exchange_push_writer. Returns 0 or a
     * negative code. */
    int (*on_response)(const struct filter *filter, struct exchange *exchange,
                       struct http_head *response);
    void (*on_response_trailers)(const struct filter *filter, struct exchange *exchange,
                                 struct http_fields *trailers);

    /* Once, when the outcome is known. */
    void (*on_finish)(const struct filter *filter, struct exchange *exchange);
};
