/* The messages of the OpenTelemetry protocol that carry spans, in Protocol Buffers. */
#pragma once

#include "base/text.h"
#include "config/server/tracing.h"
#include "http/trace_context.h"

enum otlp_span_kind { OTLP_INTERNAL = 1, OTLP_SERVER, OTLP_CLIENT };

struct otlp_span {
    struct trace_id trace_id;
    uint64_t id, parent_id; /* 0 for no parent */
    struct slice name, trace_state;
    enum otlp_span_kind kind;
    uint64_t began_ns, ended_ns; /* on the real-time clock */
};

/* Adds a span to a run of them. Its attributes and status follow, and then otlp_end_span with what
 * this returns. Runs can be joined as they are. */
size_t otlp_begin_span(struct text *spans, const struct otlp_span *span);
void otlp_end_span(struct text *spans, size_t start);

/* An empty value is left out, and a long one is cut short. Bytes that are not UTF-8, for which a
 * collector would refuse the whole batch, are spelled out as \xff. */
void otlp_add_text(struct text *spans, const char *key, struct slice value);
void otlp_add_number(struct text *spans, const char *key, uint64_t value);
void otlp_add_true(struct text *spans, const char *key);
void otlp_set_error(struct text *spans, struct slice message);

/* An ExportTraceServiceRequest with that run of spans. */
void otlp_write_request(struct text *request, const struct tracing_config *config,
                        struct slice spans);
