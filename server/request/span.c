#include "server/request/span.h"

struct span *span_add(struct exchange *exchange, enum span_kind kind, const char *server_name)
{
    struct span *span = arena_allocate(exchange->arena, sizeof *span);
    if (!span)
        return NULL;
    *span = (struct span){.kind = kind,
                          .id = span_id_make(),
                          .began_ns = fiber_now(),
                          .ended_ns = fiber_now(),
                          .upstream_name = exchange->outcome.upstream_name,
                          .server_name = server_name};
    *exchange->trace->end = span;
    exchange->trace->end = &span->next;
    return span;
}

void span_propagate(struct span *span, const struct exchange *exchange, struct http_fields *fields)
{
    struct trace_context context = exchange->trace->context;
    context.span_id = span->id;
    struct slice value = traceparent_format(&context, span->traceparent);
    struct slice same_trace = slice_first(value, strlen("00-") + TRACE_ID_DIGITS);
    for (uint32_t i = fields->count; i-- > 0;) {
        struct http_field *field = &fields->items[i];
        if (slice_equals(field->name, TRACEPARENT) && slice_starts_with(field->value, same_trace)) {
            field->value = value;
            return;
        }
    }
}

void span_close(struct span *span, unsigned status, enum failure failure, const char *cause)
{
    span->ended_ns = fiber_now();
    span->status = status;
    span->failure = failure;
    span->cause = cause;
}
