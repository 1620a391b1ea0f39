#include "server/dispatch/dispatch.h"

#include "http/deadline.h"
#include "server/dispatch/error_response.h"
#include "server/request/failure_map.h"
#include "server/request/filter.h"
#include "server/request/handler.h"
#include "server/request/request_scope.h"
#include "server/request/route.h"

static void begin(struct exchange *exchange, struct route *route)
{
    exchange->route = route;
    exchange->outcome.route_name = route->config->name;
    exchange->began_ns = fiber_now();
    route_count_begin(route);
    http_set_write_timeout(exchange->channel, route->config->timeouts.idle_ns);
}

static void report_failure(struct exchange *exchange)
{
    const struct exchange_outcome *outcome = &exchange->outcome;
    if (outcome->failure == FAILURE_INTERNAL && log_limit_allows(&exchange->route->log_limit))
        log_warning("route %s: %s: %s", outcome->route_name,
                    failure_info(FAILURE_INTERNAL)->meaning,
                    outcome->cause ? outcome->cause : error_text(-ENOMEM));
    error_response_write(exchange);
}

static void finish(struct exchange *exchange)
{
    if (UNLIKELY(exchange->outcome.failure))
        report_failure(exchange);
    exchange->outcome.duration_ns = clock_between(exchange->began_ns, clock_now());
    route_count_end(exchange->route, &exchange->outcome);
    FOR_EACH_FILTER(filter, exchange->route->finish_filters)
    filter->on_finish(filter, exchange);
}

static int run_route(struct exchange *exchange, uint64_t timeout_ns)
{
    const struct route *route = exchange->route;
    exchange->request = exchange->original;
    TRY(http_fields_copy(&exchange->request.fields, &exchange->original.fields, exchange->arena));
    if (UNLIKELY(!route->config->client_deadline))
        http_timeout_remove(&exchange->request.fields);
    FOR_EACH_FILTER(filter, route->request_filters)
    {
        int result = filter->on_request(filter, exchange);
        if (UNLIKELY(result != FILTER_CONTINUE))
            return MIN(result, 0);
    }
    return timeout_ns < MILLISECOND ? -ETIMEDOUT : route->handler->serve(route->handler, exchange);
}

static void fail_at_deadline(struct exchange *exchange, uint64_t timeout_ns)
{
    bool is_own = !exchange->has_client_deadline;
    exchange_fail(exchange, is_own ? FAILURE_DEADLINE : FAILURE_CLIENT_DEADLINE,
                  exchange_name_limit(exchange, is_own ? "deadline" : "the client's deadline",
                                      duration_format(timeout_ns)));
}

static void run_in_scope(struct exchange *exchange)
{
    uint64_t allowed_ns = exchange->route->config->deadline_ns;
    uint64_t asked_ns = exchange->route->config->client_deadline
                            ? http_timeout_of(&exchange->original.fields)
                            : NEVER;
    uint64_t timeout_ns = MIN(allowed_ns, asked_ns);
    exchange->has_client_deadline = asked_ns < allowed_ns;

    REQUEST_SCOPE(request, exchange, clock_after(exchange->began_ns, timeout_ns));
    exchange->scope = &request.scope;
    int result = run_route(exchange, timeout_ns);
    exchange->scope = NULL;
    if (LIKELY(result >= 0))
        return;
    if (result == -ETIMEDOUT)
        fail_at_deadline(exchange, timeout_ns);
    else if (request.scope.reason == CANCEL_PEER_LEFT)
        exchange_fail(exchange, FAILURE_CLIENT_CLOSED, NULL);
    else if (request.scope.reason)
        exchange_fail(exchange, FAILURE_CANCELLED, NULL);
    else
        exchange_fail(exchange, FAILURE_INTERNAL, error_text(result));
}

void dispatch_request(struct exchange *exchange, const struct site *site)
{
    begin(exchange, site->find_route(site, exchange));
    if (LIKELY(!exchange->outcome.failure))
        run_in_scope(exchange);
    finish(exchange);
}

void dispatch_refusal(struct exchange *exchange, const struct site *site, int error,
                      const char *cause)
{
    struct http_head *head = &exchange->original;
    head->method = head->target = head->authority = SLICE("");
    IGNORE(forwarding_take_peer(exchange));
    begin(exchange, site->unmatched);
    exchange_fail(exchange, failure_of_request(error), cause);
    finish(exchange);
}
