#include "server/trace/trace_filter.h"

#include "server/trace/exporter.h"
#include "server/trace/http_spans.h"

struct trace_filter {
    struct filter filter;
    struct trace_exporter *exporter;
    const struct tracing_config *config;
    const struct redact_config *secrets;
};

static const struct trace_filter *own(const struct filter *filter)
{
    return (const struct trace_filter *)filter;
}

static int begin_trace(const struct tracing_config *config, struct exchange *exchange)
{
    struct trace *trace = arena_allocate(exchange->arena, sizeof *trace);
    if (!trace)
        return -ENOMEM;
    /* A head that could not be read has no fields to go by. */
    struct trace_context parent;
    if (exchange->original.method.size == 0 ||
        !traceparent_read(&exchange->original.fields, &parent))
        parent = (struct trace_context){.trace_id = trace_id_make()};
    bool is_sampled = parent.span_id && config->follows_parent
                          ? parent.flags & TRACE_SAMPLED
                          : trace_id_is_sampled(parent.trace_id, config->sample);
    uint8_t flags = (parent.flags & ~TRACE_SAMPLED) | (is_sampled ? TRACE_SAMPLED : 0);
    *trace = (struct trace){.context = {parent.trace_id, span_id_make(), flags},
                            .parent_id = parent.span_id,
                            .end = &trace->first};
    traceparent_format(&trace->context, trace->traceparent);
    exchange->trace = trace;
    return 0;
}

/* The header names the request's own span until a call puts its span there. Work that outlives the
 * request, as a cache's fill does, so stays in the trace. */
static int on_request(const struct filter *filter, struct exchange *exchange)
{
    TRY(begin_trace(own(filter)->config, exchange));
    struct http_fields *fields = &exchange->request.fields;
    http_fields_remove_named(fields, TRACEPARENT);
    if (!exchange->trace->parent_id)
        http_fields_remove_named(fields, TRACESTATE);
    struct slice value = {exchange->trace->traceparent, TRACEPARENT_SIZE};
    return http_fields_append(fields, exchange->arena,
                              (struct http_field){TRACEPARENT, value, .known = HTTP_OTHER});
}

static void keep(const struct trace_filter *filter, struct exchange *exchange,
                 enum trace_worth worth)
{
    unsigned count = 1;
    for (const struct span *span = exchange->trace->first; span; span = span->next)
        count++;
    if (!trace_exporter_admits(filter->exporter, worth, count))
        return;
    TEXT(spans);
    http_spans_write(&spans, exchange, filter->secrets);
    if (trace_exporter_add(filter->exporter, &spans, count) && exchange->route->duration)
        metric_set_exemplar(exchange->route->duration, exchange->outcome.duration_ns,
                            trace_id_of(exchange));
}

/* A request that was refused before it met any filter has no trace yet. */
static void on_finish(const struct filter *filter, struct exchange *exchange)
{
    const struct tracing_config *config = own(filter)->config;
    if (!exchange->trace && begin_trace(config, exchange) < 0)
        return;
    if (exchange->outcome.duration_ns > config->slower_than_ns ||
        (config->errors && outcome_is_error(&exchange->outcome)))
        keep(own(filter), exchange, TRACE_NOTABLE);
    else if (exchange->trace->context.flags & TRACE_SAMPLED)
        keep(own(filter), exchange, TRACE_ORDINARY);
}

const struct filter *trace_filter(struct route_builder *builder)
{
    if (!builder->exporter)
        return NULL;
    return &ROUTE_NEW(builder, struct trace_filter,
                      {.on_request = on_request, .on_finish = on_finish}, builder->exporter,
                      &builder->server->tracing, &builder->server->access_log.redact)
                ->filter;
}
