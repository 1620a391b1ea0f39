#include "server/dispatch/error_response.h"

#include "base/text.h"
#include "http/grpc.h"
#include "server/dispatch/error_pages.h"

static bool shows_details(const struct exchange *exchange)
{
    return exchange->route->config->errors.details;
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
    const struct exchange_outcome *outcome = &exchange->outcome;
    const struct failure_info *failure = failure_info(outcome->failure);
    /* To a gRPC client, a server that cannot be reached in time is one that is unavailable. */
    unsigned status = outcome->failure == FAILURE_CONNECTION_TIMEOUT ? 503 : failure->status;
    struct slice message =
        !shows_details(exchange)
            ? http_status_reason(status)
            : ARENA_JOIN(exchange->arena, SLICE("weft: "), slice_of(failure->name), SLICE(": "),
                         slice_of(outcome->cause ? outcome->cause : failure->meaning));
    if (!message.data)
        return -ENOMEM;
    return grpc_status_add(fields, exchange->arena, grpc_code_of_http_status(status), message);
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

static int add_proxy_status(struct exchange *exchange, const struct failure_info *failure,
                            struct http_fields *fields)
{
    TEXT(field);
    text_format(&field, "weft; error=%s; details=", failure->name);
    add_quoted(&field, exchange->outcome.cause ? exchange->outcome.cause : failure->meaning);
    const char *value = field.failed ? NULL : arena_string(exchange->arena, text_slice(&field));
    return value ? http_fields_set(fields, exchange->arena, HTTP_PROXY_STATUS, slice_of(value))
                 : -ENOMEM;
}

static int answer_in_text(struct exchange *exchange, const struct failure_info *failure,
                          struct http_head *response)
{
    const char *cause = exchange->outcome.cause;
    TEXT(body);
    text_format(&body, "%u %.*s\n", failure->status,
                SLICE_FORMAT(http_status_reason(failure->status)));
    if (shows_details(exchange))
        text_format(&body, "%s%s%s\n", failure->meaning, cause ? ": " : ".", cause ?: "");
    return body.failed ? -ENOMEM
                       : exchange_respond(exchange, response, TEXT_PLAIN, text_slice(&body));
}

static int tell_client(struct exchange *exchange, const struct failure_info *failure)
{
    struct http_head response = {.status = failure->status, .fields = exchange->error_fields};
    if (shows_details(exchange))
        TRY(add_proxy_status(exchange, failure, &response.fields));
    char digits[DECIMAL_SIZE];
    if (exchange->outcome.retry_after_s && (failure->status == 429 || failure->status == 503))
        TRY(http_fields_add(&response.fields, exchange->arena, SLICE("Retry-After"),
                            slice_from_number(digits, exchange->outcome.retry_after_s)));
    if (http_is_grpc(&exchange->original.fields))
        return answer_grpc(exchange, &response);
    const struct error_page *page = error_pages_find(exchange->route->error_pages, failure->status);
    return page ? exchange_respond(exchange, &response, page->content_type, page->body)
                : answer_in_text(exchange, failure, &response);
}

void error_response_write(struct exchange *exchange)
{
    const struct failure_info *failure = failure_info(exchange->outcome.failure);
    bool is_told = failure->status != STATUS_NEVER_SENT;
    SCOPE(answering, SCOPE_SUPERVISE, NEVER);
    exchange->scope = &answering;
    exchange->writer = NULL;
    if (exchange->outcome.status == 0) {
        if (is_told)
            IGNORE(tell_client(exchange, failure));
        exchange->outcome.status = failure->status;
    } else if (is_told && exchange->ends_with_grpc_status) {
        IGNORE(end_grpc(exchange));
    }
    exchange->scope = NULL;
}
