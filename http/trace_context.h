/* The traceparent header of W3C Trace Context. */
#pragma once

#include "http/fields.h"

#define TRACEPARENT SLICE("traceparent")
#define TRACESTATE SLICE("tracestate")

enum { TRACE_ID_DIGITS = 32, TRACEPARENT_SIZE = 55 };
enum { TRACE_SAMPLED = 1, TRACE_RANDOM = 2 };

/* Zeroes are no id. */
struct trace_id {
    uint64_t high, low;
};

struct trace_context {
    struct trace_id trace_id;
    uint64_t span_id;
    uint8_t flags;
};

/* Random, and never zero. For any thread. */
uint64_t span_id_make(void);

static inline struct trace_id trace_id_make(void)
{
    return (struct trace_id){span_id_make(), span_id_make()};
}

/* Whether the id is among that share of all ids, going by its last 56 bits as OpenTelemetry's
 * consistent samplers do. Every hop with the same share thus takes the same traces. */
static inline bool trace_id_is_sampled(struct trace_id id, double share)
{
    return id.low << 8 >> 8 >= (uint64_t)((1 - share) * 0x1p56);
}

struct slice trace_id_format(struct trace_id id, char into[static TRACE_ID_DIGITS]);
MUST_CHECK bool trace_id_parse(struct slice digits, struct trace_id *id);

/* False unless the fields have exactly one traceparent, and it is valid. Of a later version, it
 * reads the part that version 00 defines. Unknown flags are dropped. */
MUST_CHECK bool traceparent_read(const struct http_fields *fields, struct trace_context *context);

struct slice traceparent_format(const struct trace_context *context,
                                char into[static TRACEPARENT_SIZE]);
