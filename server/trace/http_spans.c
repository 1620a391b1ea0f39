#include "server/trace/http_spans.h"

#include "server/log/redact.h"
#include "server/trace/otlp.h"
#include "server/variable/variable.h"

/* W3C Trace Context lets a longer one be dropped. */
enum { TRACE_STATE_LIMIT = 512 };

struct writer {
    struct text *spans;
    struct exchange *exchange;
    const struct redact_config *secrets;
    struct slice trace_state;
    uint64_t clock_offset_ns; /* from the monotonic clock to the real-time one */
    unsigned attempts;        /* written so far */
};

static struct slice or_empty(const char *string)
{
    return slice_of(string ?: "");
}

static struct slice join_trace_state(struct exchange *exchange)
{
    struct slice whole = {0}, part;
    for (uint32_t index = 0;
         exchange->trace->parent_id &&
         (part = http_fields_next(&exchange->original.fields, TRACESTATE, &index)).data;) {
        if (part.size > 0)
            whole = whole.size > 0 ? ARENA_JOIN(exchange->arena, whole, SLICE(","), part) : part;
        if (whole.size > TRACE_STATE_LIMIT)
            return SLICE("");
    }
    return whole.data ? whole : SLICE("");
}

/* As the access log would show it. */
static struct slice value_of(const struct writer *writer, enum variable_kind kind, const char *name)
{
    struct exchange *exchange = writer->exchange;
    struct variable variable = {kind, name};
    struct slice value;
    if (variable_read(&variable, exchange, &exchange->original, &value) < 0)
        return SLICE("");
    return redact(writer->secrets, &variable, value, exchange->arena);
}

static struct slice without_secrets(const struct writer *writer, struct slice target)
{
    struct arena *arena = writer->exchange->arena;
    struct variable variable = {.kind = VARIABLE_REQUEST_TARGET};
    return redact_signatures(redact(writer->secrets, &variable, target, arena), arena);
}

/* Clients can make up methods, and back ends keep an index of the names of spans. */
static bool is_known(struct slice method)
{
    static const char *const methods[] = {"GET",     "HEAD",    "POST",  "PUT",   "DELETE",
                                          "CONNECT", "OPTIONS", "TRACE", "PATCH", "QUERY"};
    for (size_t i = 0; i < COUNT_OF(methods); i++)
        if (slice_equals(method, slice_of(methods[i])))
            return true;
    return false;
}

static struct slice name_of(struct slice method)
{
    return is_known(method) ? method : SLICE("HTTP");
}

static void add_method(struct text *spans, struct slice method)
{
    otlp_add_text(spans, "http.request.method", is_known(method) ? method : SLICE("_OTHER"));
    if (!is_known(method))
        otlp_add_text(spans, "http.request.method_original", method);
}

static void add_server(struct text *spans, struct slice authority)
{
    if (authority.size == 0)
        return;
    const char *colon = memrchr(authority.data, ':', authority.size);
    uint64_t port;
    if (colon &&
        slice_to_number(slice_after(authority, (size_t)(colon - authority.data) + 1), &port)) {
        otlp_add_number(spans, "server.port", port);
        authority.size = (size_t)(colon - authority.data);
    }
    if (slice_starts_with(authority, SLICE("[")))
        authority = slice_chop(slice_after(authority, 1), ']');
    otlp_add_text(spans, "server.address", authority);
}

static void add_path_and_query(const struct writer *writer, struct slice target)
{
    struct slice rest = without_secrets(writer, target);
    otlp_add_text(writer->spans, "url.path", slice_split(&rest, '?'));
    otlp_add_text(writer->spans, "url.query", rest);
}

static void add_error(struct text *spans, unsigned status, enum failure failure, const char *cause)
{
    char digits[DECIMAL_SIZE];
    otlp_add_text(spans, "error.type",
                  failure ? slice_of(failure_info(failure)->name)
                          : slice_from_number(digits, status));
    otlp_set_error(spans, failure ? slice_of(cause ?: failure_info(failure)->meaning) : SLICE(""));
}

static size_t begin_span(const struct writer *writer, struct otlp_span span)
{
    span.trace_id = writer->exchange->trace->context.trace_id;
    span.trace_state = writer->trace_state;
    span.began_ns += writer->clock_offset_ns;
    span.ended_ns += writer->clock_offset_ns;
    return otlp_begin_span(writer->spans, &span);
}

static void describe_request(const struct writer *writer)
{
    struct text *spans = writer->spans;
    const struct exchange *exchange = writer->exchange;
    add_method(spans, exchange->original.method);
    add_path_and_query(writer, exchange->original.target);
    otlp_add_text(spans, "url.scheme", value_of(writer, VARIABLE_REQUEST_SCHEME, NULL));
    add_server(spans, value_of(writer, VARIABLE_REQUEST_AUTHORITY, NULL));
    otlp_add_text(spans, "client.address", exchange->forwarding.client_text);
    otlp_add_text(spans, "network.protocol.version",
                  slice_after(value_of(writer, VARIABLE_REQUEST_PROTOCOL, NULL), strlen("HTTP/")));
    otlp_add_text(spans, "user_agent.original", value_of(writer, VARIABLE_HEADER, "user-agent"));
    if (exchange->forwarding.request_id.size > 0)
        otlp_add_text(spans, "weft.request_id", value_of(writer, VARIABLE_REQUEST_ID, NULL));
}

static void describe_outcome(struct text *spans, const struct exchange_outcome *outcome)
{
    otlp_add_text(spans, "http.route", slice_of(outcome->route_name));
    if (outcome->status && !(outcome->failure && outcome->status == STATUS_NEVER_SENT))
        otlp_add_number(spans, "http.response.status_code", outcome->status);
    otlp_add_number(spans, "http.request.body.size", outcome->received_size);
    otlp_add_number(spans, "http.response.body.size", outcome->sent_size);
    otlp_add_text(spans, "weft.upstream", or_empty(outcome->upstream_name));
    otlp_add_text(spans, "weft.cache_status", or_empty(outcome->cache_status));
    if (outcome->failure)
        otlp_add_text(spans, "weft.error", slice_of(failure_info(outcome->failure)->name));
    if (outcome_is_error(outcome))
        add_error(spans, outcome->status, outcome->failure, outcome->cause);
}

static void write_request(const struct writer *writer)
{
    const struct exchange *exchange = writer->exchange;
    struct slice method = name_of(exchange->original.method);
    struct slice name =
        ARENA_JOIN(exchange->arena, method, SLICE(" "), slice_of(exchange->outcome.route_name));
    size_t start = begin_span(
        writer, (struct otlp_span){.id = exchange->trace->context.span_id,
                                   .parent_id = exchange->trace->parent_id,
                                   .name = name.data ? name : method,
                                   .kind = OTLP_SERVER,
                                   .began_ns = exchange->began_ns,
                                   .ended_ns = exchange->began_ns + exchange->outcome.duration_ns});
    describe_request(writer);
    describe_outcome(writer->spans, &exchange->outcome);
    otlp_end_span(writer->spans, start);
}

static void describe_attempt(struct writer *writer, const struct span *span)
{
    struct text *spans = writer->spans;
    struct slice server = slice_of(span->server_name);
    add_server(spans, server);
    struct slice url =
        ARENA_JOIN(writer->exchange->arena, span->is_secure ? SLICE("https://") : SLICE("http://"),
                   slice_starts_with(server, SLICE(UNIX_PREFIX)) ? SLICE("localhost") : server,
                   without_secrets(writer, span->target));
    if (url.data)
        otlp_add_text(spans, "url.full", url);
    if (writer->attempts > 0)
        otlp_add_number(spans, "http.request.resend_count", writer->attempts);
    writer->attempts++;
    if (span->kind == SPAN_HEDGE)
        otlp_add_true(spans, "weft.hedge");
}

static void describe_call(struct writer *writer, const struct span *span)
{
    add_method(writer->spans, span->method);
    if (span->kind == SPAN_AUTH)
        add_path_and_query(writer, span->target);
    else
        describe_attempt(writer, span);
    if (span->status)
        otlp_add_number(writer->spans, "http.response.status_code", span->status);
    else if (!span->failure)
        otlp_add_true(writer->spans, "weft.cancelled");
}

static void write_child(struct writer *writer, const struct span *span)
{
    struct slice name = span->kind == SPAN_QUEUE  ? SLICE("queue")
                        : span->kind == SPAN_AUTH ? SLICE("auth")
                                                  : name_of(span->method);
    size_t start = begin_span(
        writer, (struct otlp_span){.id = span->id,
                                   .parent_id = writer->exchange->trace->context.span_id,
                                   .name = name,
                                   .kind = span->kind == SPAN_QUEUE ? OTLP_INTERNAL : OTLP_CLIENT,
                                   .began_ns = span->began_ns,
                                   .ended_ns = MAX(span->began_ns, span->ended_ns)});
    otlp_add_text(writer->spans, "weft.upstream", or_empty(span->upstream_name));
    if (span->kind != SPAN_QUEUE)
        describe_call(writer, span);
    /* To a client's span, unlike a server's, a 4xx is an error. */
    if (span->failure || span->status >= 400)
        add_error(writer->spans, span->status, span->failure, span->cause);
    otlp_end_span(writer->spans, start);
}

void http_spans_write(struct text *spans, struct exchange *exchange,
                      const struct redact_config *secrets)
{
    struct writer writer = {spans, exchange, secrets, join_trace_state(exchange),
                            .clock_offset_ns = clock_read(CLOCK_REALTIME) - clock_now()};
    write_request(&writer);
    for (const struct span *span = exchange->trace->first; span; span = span->next)
        write_child(&writer, span);
}
