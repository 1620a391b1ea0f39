#include "server/request/exchange.h"

#include "base/log.h"
#include "base/text.h"
#include "http/deadline.h"
#include "server/filter/rate_limit.h"
#include "server/lifecycle/generation.h"
#include "server/listener/connection.h"
#include "server/listener/listener.h"
#include "server/log/access_log.h"
#include "server/request/failure_map.h"
#include "server/request/grpc.h"
#include "server/request/request_scope.h"
#include "server/upstream/upstream.h"

int exchange_fail(struct exchange *exchange, enum failure failure, const char *cause)
{
    if (!exchange->failure) {
        exchange->failure = failure;
        exchange->cause = cause;
    }
    return -ECANCELED;
}

const char *exchange_name_limit(struct exchange *exchange, const char *key, struct quantity value)
{
    struct slice words = ARENA_JOIN(exchange->arena, slice_of(key), SLICE(" is "),
                                    slice_of(value.text), SLICE("\0"));
    return words.data;
}

/* As a structured field's string, which holds only printable ASCII. */
static void add_quoted(struct text *text, const char *words)
{
    text_add(text, SLICE("\""));
    for (const char *at = words; *at; at++) {
        if (*at == '"' || *at == '\\')
            text_add(text, SLICE("\\"));
        text_add(text, *at >= ' ' && *at <= '~' ? (struct slice){at, 1} : SLICE("?"));
    }
    text_add(text, SLICE("\""));
}

static int add_grpc_status(struct exchange *exchange, struct http_fields *fields)
{
    const char *words =
        exchange->cause ? exchange->cause : failure_info(exchange->failure)->meaning;
    return grpc_add_status(fields, exchange->arena, exchange->failure, slice_of(words));
}

static int answer_grpc(struct exchange *exchange, struct http_head *response)
{
    response->status = 200;
    TRY(http_fields_set(&response->fields, exchange->arena, HTTP_CONTENT_TYPE,
                        SLICE("application/grpc")));
    TRY(add_grpc_status(exchange, &response->fields));
    return exchange_write_head(exchange, response);
}

/* A gRPC response can still say what went wrong after it has begun. */
static int end_grpc(struct exchange *exchange)
{
    struct http_fields trailers = {0};
    TRY(add_grpc_status(exchange, &trailers));
    return exchange_write_end(exchange, &trailers);
}

static int tell_client(struct exchange *exchange, const struct failure_info *failure)
{
    TEXT(field);
    text_format(&field, "weft; error=%s; details=", failure->name);
    add_quoted(&field, exchange->cause ? exchange->cause : failure->meaning);

    TEXT(body);
    text_format(&body, "%u %.*s\n%s", failure->status,
                SLICE_FORMAT(http_status_reason(failure->status)), failure->meaning);
    text_format(&body, exchange->cause ? ": %s\n" : ".\n", exchange->cause);
    if (field.failed || body.failed)
        return -ENOMEM;

    struct http_head response = {.status = failure->status};
    TRY(http_fields_set(&response.fields, exchange->arena, HTTP_PROXY_STATUS, text_slice(&field)));
    char digits[DECIMAL_SIZE];
    if (exchange->retry_after_s && (failure->status == 429 || failure->status == 503))
        TRY(http_fields_add(&response.fields, exchange->arena, SLICE("Retry-After"),
                            slice_from_number(digits, exchange->retry_after_s)));
    if (http_is_grpc(&exchange->request.fields))
        return answer_grpc(exchange, &response);
    return exchange_respond(exchange, &response, TEXT_PLAIN, text_slice(&body));
}

static void report_failure(struct exchange *exchange)
{
    const struct failure_info *failure = failure_info(exchange->failure);
    if (exchange->failure == FAILURE_INTERNAL &&
        log_limit_allows(&exchange->route->failure_log_limit))
        log_warning("route %s: %s: %s", exchange->route_name, failure->meaning,
                    exchange->cause ? exchange->cause : error_text(-ENOMEM));
    bool is_told = failure->status != STATUS_NEVER_SENT;
    if (exchange->status == 0) {
        if (is_told)
            IGNORE(tell_client(exchange, failure));
        exchange->status = failure->status;
    } else if (is_told && exchange->ends_with_grpc_status) {
        IGNORE(end_grpc(exchange));
    }
}

static void conclude(struct exchange *exchange)
{
    if (UNLIKELY(exchange->failure))
        report_failure(exchange);
    uint64_t duration_ns = clock_between(exchange->began_ns, clock_now());
    route_count_end(exchange->route, exchange->status, exchange->failure, duration_ns);
    const struct generation *generation = exchange->binding->generation;
    if (generation && generation->log)
        access_log_record(generation->log, exchange, duration_ns);
}

static void begin(struct exchange *exchange, struct route *route)
{
    exchange->route = route;
    exchange->route_name = route->config->name;
    exchange->upstream = route_pick_upstream(route);
    if (exchange->upstream)
        exchange->upstream_name = exchange->upstream->config->name;
    exchange->began_ns = fiber_now();
    route_count_begin(route);
    http_set_write_timeout(exchange->client, route->config->timeouts.idle_ns);
}

void exchange_refuse(struct exchange *exchange, int error)
{
    struct listener *listener = exchange->connection->listener;
    begin(exchange,
          listener->only_route ? listener->only_route : &exchange->binding->generation->unmatched);
    uint64_t head_ns = exchange->binding->config->timeouts.head_ns;
    exchange_fail(exchange, failure_of_request(error),
                  error == -ETIME
                      ? exchange_name_limit(exchange, "timeouts.head", duration_format(head_ns))
                      : exchange->client->cause);
    conclude(exchange);
}

static void fail_at_deadline(struct exchange *exchange, uint64_t timeout_ns)
{
    bool is_own = !exchange->has_client_deadline;
    exchange_fail(exchange, is_own ? FAILURE_DEADLINE : FAILURE_CLIENT_DEADLINE,
                  exchange_name_limit(exchange, is_own ? "deadline" : "the client's deadline",
                                      duration_format(timeout_ns)));
}

static void handle_in_scope(struct exchange *exchange)
{
    uint64_t allowed_ns = exchange->route->config->deadline_ns;
    uint64_t asked_ns = http_timeout_of(&exchange->request.fields);
    uint64_t timeout_ns = MIN(allowed_ns, asked_ns);

    exchange->has_client_deadline = asked_ns < allowed_ns;

    REQUEST_SCOPE(request, exchange, clock_after(exchange->began_ns, timeout_ns));
    int result = timeout_ns < MILLISECOND ? -ETIMEDOUT : exchange->route->handle(exchange);
    if (LIKELY(result >= 0))
        return;
    if (result == -ETIMEDOUT)
        fail_at_deadline(exchange, timeout_ns);
    else if (request.scope.reason)
        exchange_fail(exchange,
                      request.scope.reason == CANCEL_PEER_LEFT ? FAILURE_CLIENT_CLOSED
                                                               : FAILURE_CANCELLED,
                      NULL);
    else
        exchange_fail(exchange, FAILURE_INTERNAL, error_text(result));
}

void exchange_serve(struct exchange *exchange)
{
    struct listener *listener = exchange->connection->listener;
    exchange->asked.method = exchange->request.method;
    exchange->asked.authority = exchange->request.authority;
    exchange->asked.target = exchange->request.target;
    exchange->asked.fields = &exchange->request.fields;
    /* The admin port's access rule has to see the forwarding fields that this would drop. */
    int result = listener->only_route ? 0 : forwarding_begin(exchange);
    if (UNLIKELY(result < 0)) {
        exchange_refuse(exchange, result);
        return;
    }
    begin(exchange, listener->only_route
                        ? listener->only_route
                        : generation_route(exchange->binding->generation, exchange));
    if (exchange->route->rate_limit && !exchange->failure)
        rate_limit_apply(exchange->route->rate_limit, exchange);
    if (UNLIKELY(exchange->request.length > exchange->route->config->max_body))
        exchange_refuse_body(exchange);
    if (LIKELY(!exchange->failure))
        handle_in_scope(exchange);
    conclude(exchange);
}
