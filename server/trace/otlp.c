#include "server/trace/otlp.h"

#include "metrics/collect.h"
#include "metrics/protobuf.h"

#include <endian.h>
#include <limits.h>
#include <unistd.h>

/* The field numbers of the messages in the packages opentelemetry.proto.*.v1. */
enum { REQUEST_RESOURCE_SPANS = 1 };
enum { RESOURCE_SPANS_RESOURCE = 1, RESOURCE_SPANS_SCOPE_SPANS };
enum { RESOURCE_ATTRIBUTE = 1 };
enum { SCOPE_SPANS_SCOPE = 1, SCOPE_SPANS_SPAN };
enum { SCOPE_NAME = 1, SCOPE_VERSION };
enum { PAIR_KEY = 1, PAIR_VALUE };
enum { ANY_STRING = 1, ANY_BOOL, ANY_INTEGER };
enum { STATUS_MESSAGE = 2, STATUS_CODE };
enum {
    SPAN_TRACE_ID = 1,
    SPAN_ID,
    SPAN_TRACE_STATE,
    SPAN_PARENT_ID,
    SPAN_NAME,
    SPAN_KIND,
    SPAN_START,
    SPAN_END,
    SPAN_ATTRIBUTE,
    SPAN_STATUS = 15,
};

enum { STATUS_CODE_ERROR = 2, STRING_LIMIT = 2048 };

static bool is_ascii(struct slice text)
{
    unsigned char bits = 0;
    for (size_t i = 0; i < text.size; i++)
        bits |= (unsigned char)text.data[i];
    return bits < 0x80;
}

static void add_string(struct text *message, unsigned field, struct slice value)
{
    value = slice_first(value, STRING_LIMIT);
    if (LIKELY(is_ascii(value))) {
        protobuf_add_bytes(message, field, value);
        return;
    }
    size_t start = protobuf_begin(message, field);
    label_text_add(message, value, LABEL_BARE);
    protobuf_end(message, start);
}

static void add_span_id(struct text *spans, unsigned field, uint64_t id)
{
    id = htobe64(id);
    protobuf_add_bytes(spans, field, (struct slice){(const char *)&id, sizeof id});
}

size_t otlp_begin_span(struct text *spans, const struct otlp_span *span)
{
    size_t start = protobuf_begin(spans, SCOPE_SPANS_SPAN);
    uint64_t trace_id[] = {htobe64(span->trace_id.high), htobe64(span->trace_id.low)};
    protobuf_add_bytes(spans, SPAN_TRACE_ID,
                       (struct slice){(const char *)trace_id, sizeof trace_id});
    add_span_id(spans, SPAN_ID, span->id);
    if (span->trace_state.size > 0)
        add_string(spans, SPAN_TRACE_STATE, span->trace_state);
    if (span->parent_id)
        add_span_id(spans, SPAN_PARENT_ID, span->parent_id);
    add_string(spans, SPAN_NAME, span->name);
    protobuf_add_unsigned(spans, SPAN_KIND, span->kind);
    protobuf_add_fixed64(spans, SPAN_START, span->began_ns);
    protobuf_add_fixed64(spans, SPAN_END, span->ended_ns);
    return start;
}

void otlp_end_span(struct text *spans, size_t start)
{
    protobuf_end(spans, start);
}

static void add_text_pair(struct text *message, unsigned field, struct slice key,
                          struct slice value)
{
    size_t pair = protobuf_begin(message, field);
    add_string(message, PAIR_KEY, key);
    size_t any = protobuf_begin(message, PAIR_VALUE);
    add_string(message, ANY_STRING, value);
    protobuf_end(message, any);
    protobuf_end(message, pair);
}

static void add_varint_pair(struct text *spans, const char *key, unsigned type, uint64_t value)
{
    size_t pair = protobuf_begin(spans, SPAN_ATTRIBUTE);
    protobuf_add_string(spans, PAIR_KEY, key);
    size_t any = protobuf_begin(spans, PAIR_VALUE);
    protobuf_add_unsigned(spans, type, value);
    protobuf_end(spans, any);
    protobuf_end(spans, pair);
}

void otlp_add_text(struct text *spans, const char *key, struct slice value)
{
    if (value.size > 0)
        add_text_pair(spans, SPAN_ATTRIBUTE, slice_of(key), value);
}

void otlp_add_number(struct text *spans, const char *key, uint64_t value)
{
    add_varint_pair(spans, key, ANY_INTEGER, value);
}

void otlp_add_true(struct text *spans, const char *key)
{
    add_varint_pair(spans, key, ANY_BOOL, true);
}

void otlp_set_error(struct text *spans, struct slice message)
{
    size_t start = protobuf_begin(spans, SPAN_STATUS);
    add_string(spans, STATUS_MESSAGE, message);
    protobuf_add_unsigned(spans, STATUS_CODE, STATUS_CODE_ERROR);
    protobuf_end(spans, start);
}

static void add_unless_given(struct text *request, const struct tracing_config *config,
                             struct slice key, const char *value)
{
    for (size_t i = 0; i < config->resource.count; i++)
        if (slice_equals(config->resource.items[i].key, key))
            return;
    add_text_pair(request, RESOURCE_ATTRIBUTE, key, slice_of(value));
}

static void add_resource(struct text *request, const struct tracing_config *config)
{
    size_t start = protobuf_begin(request, RESOURCE_SPANS_RESOURCE);
    add_text_pair(request, RESOURCE_ATTRIBUTE, SLICE("service.name"), slice_of(config->service));
    add_unless_given(request, config, SLICE("service.version"), WEFT_VERSION);
    char host[HOST_NAME_MAX + 1];
    if (gethostname(host, sizeof host) == 0)
        add_unless_given(request, config, SLICE("host.name"), host);
    for (size_t i = 0; i < config->resource.count; i++)
        add_text_pair(request, RESOURCE_ATTRIBUTE, config->resource.items[i].key,
                      config->resource.items[i].value);
    protobuf_end(request, start);
}

void otlp_write_request(struct text *request, const struct tracing_config *config,
                        struct slice spans)
{
    size_t resource_spans = protobuf_begin(request, REQUEST_RESOURCE_SPANS);
    add_resource(request, config);
    size_t scope_spans = protobuf_begin(request, RESOURCE_SPANS_SCOPE_SPANS);
    size_t scope = protobuf_begin(request, SCOPE_SPANS_SCOPE);
    protobuf_add_string(request, SCOPE_NAME, "weft");
    protobuf_add_string(request, SCOPE_VERSION, WEFT_VERSION);
    protobuf_end(request, scope);
    text_add(request, spans);
    protobuf_end(request, scope_spans);
    protobuf_end(request, resource_spans);
}
