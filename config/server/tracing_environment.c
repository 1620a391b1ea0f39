/* The environment variables that OpenTelemetry's SDKs share. */
#include "config/server/tracing.h"

#include "base/clock.h"
#include "base/environment.h"
#include "base/memory.h"
#include "config/yaml/schema.h"

#include <strings.h>

#define USUAL_DELAY_NS SECOND
#define USUAL_TIMEOUT_NS (10 * SECOND)
#define LONGEST_MS 3600000

enum { OTLP_GRPC_PORT = 4317 };

struct reader {
    struct tracing_config *config;
    struct decoder *decoder;
};

/* The value stays out of the message, since it may be a secret. */
static void ignore(const struct reader *reader, const char *name, const char *reason)
{
    diagnostics_warning(reader->decoder->diagnostics, reader->config->section.position,
                        "%s is ignored: %s", name, reason);
}

static const char *keep(const struct reader *reader, struct slice text)
{
    return must(arena_string(reader->decoder->arena, text));
}

static bool parse(const struct reader *reader, const struct value_type *type, struct slice text,
                  void *into)
{
    struct problem problem;
    struct value_source source = {
        .text = keep(reader, text), .arena = reader->decoder->arena, .problem = &problem};
    return type->parse(type, &source, into) == 0;
}

static bool is_set_to(const char *name, const char *word)
{
    return strcasecmp(environment_get(name) ?: "", word) == 0;
}

static const char *first_set(const char *for_traces, const char *for_all_signals)
{
    return environment_get(for_traces) ? for_traces : for_all_signals;
}

static void read_endpoint(const struct reader *reader)
{
    static const char whole[] = "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT";
    const char *name = first_set(whole, "OTEL_EXPORTER_OTLP_ENDPOINT");
    if (!environment_get(name))
        return;
    struct slice text = slice_trim(slice_of(environment_get(name)));
    if (name != whole)
        text = ARENA_JOIN(reader->decoder->arena, slice_chop(text, '/'), SLICE(OTLP_TRACES_PATH));
    struct url url;
    if (is_set_to(first_set("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL"),
                  "grpc"))
        ignore(reader, name, "its protocol is grpc, and weft exports with http/protobuf");
    else if (!parse(reader, &value_url, text, &url))
        ignore(reader, name, "it is not an http or https URL");
    else
        reader->config->to = url;
}

/* The next of "a=1,b=2", with its value percent-decoded. The key is empty if it has no =. */
static bool next_pair(const struct reader *reader, struct slice *list,
                      struct resource_attribute *pair)
{
    struct slice item = {0};
    while (item.size == 0 && list->size > 0)
        item = slice_trim(slice_split(list, ','));
    if (item.size == 0)
        return false;
    pair->key = memchr(item.data, '=', item.size) ? slice_trim(slice_split(&item, '=')) : SLICE("");
    pair->value = slice_percent_decode(slice_trim(item),
                                       must(arena_allocate(reader->decoder->arena, item.size + 1)));
    return true;
}

static size_t count_pairs(struct slice list)
{
    size_t count = 0;
    for (; list.size > 0; count++)
        slice_split(&list, ',');
    return count;
}

static void read_headers(const struct reader *reader)
{
    const char *name = first_set("OTEL_EXPORTER_OTLP_TRACES_HEADERS", "OTEL_EXPORTER_OTLP_HEADERS");
    struct tracing_config *config = reader->config;
    struct slice list = slice_of(environment_get(name) ?: "");
    size_t count = config->headers.count;
    struct header_config *headers =
        must(arena_array(reader->decoder->arena, count + count_pairs(list) + 1, sizeof *headers));
    for (size_t i = 0; i < count; i++)
        headers[i] = config->headers.items[i];
    for (struct resource_attribute pair; next_pair(reader, &list, &pair); count++) {
        if (!parse(reader, &value_header_name, pair.key, &headers[count].name) ||
            !parse(reader, &value_header_value, pair.value, &headers[count].value)) {
            ignore(reader, name, "it is not a list of headers, as in api-key=secret,tenant=shop");
            return;
        }
    }
    config->headers.items = headers;
    config->headers.count = count;
}

static void read_resource(const struct reader *reader)
{
    static const char name[] = "OTEL_RESOURCE_ATTRIBUTES";
    struct tracing_config *config = reader->config;
    struct slice list = slice_of(keep(reader, slice_of(environment_get(name) ?: "")));
    struct resource_attribute *items =
        must(arena_array(reader->decoder->arena, count_pairs(list) + 1, sizeof *items));
    const char *service = config->service;
    size_t count = 0;
    for (struct resource_attribute pair; next_pair(reader, &list, &pair);) {
        if (pair.key.size == 0) {
            ignore(reader, name, "it is not a list such as region=eu,team=shop");
            return;
        }
        if (slice_equals(pair.key, SLICE("service.name")))
            service = keep(reader, pair.value);
        else
            items[count++] = pair;
    }
    config->service = service;
    config->resource.items = items;
    config->resource.count = count;
}

static void read_ratio(const struct reader *reader)
{
    static const char name[] = "OTEL_TRACES_SAMPLER_ARG";
    const char *text = environment_get(name);
    if (text && !parse(reader, &value_percentage, slice_of(text), &reader->config->sample))
        ignore(reader, name, "it is not a number from 0 to 1");
}

static void read_sampler(const struct reader *reader)
{
    static const char name[] = "OTEL_TRACES_SAMPLER", prefix[] = "parentbased_";
    const char *sampler = environment_get(name);
    if (!sampler)
        return;
    bool follows_parent = strncasecmp(sampler, prefix, strlen(prefix)) == 0;
    sampler += follows_parent ? strlen(prefix) : 0;
    if (strcasecmp(sampler, "always_on") == 0) {
        reader->config->sample = 1;
    } else if (strcasecmp(sampler, "always_off") == 0) {
        reader->config->sample = 0;
    } else if (strcasecmp(sampler, "traceidratio") == 0) {
        read_ratio(reader);
    } else {
        ignore(reader, name,
               "weft has always_on, always_off and traceidratio, each also after parentbased_");
        return;
    }
    reader->config->follows_parent = follows_parent;
}

static uint64_t read_milliseconds(const struct reader *reader, const char *name, uint64_t usual_ns)
{
    const char *text = environment_get(name);
    uint64_t count;
    if (text && slice_to_number(slice_of(text), &count) && count > 0 && count <= LONGEST_MS)
        return count * MILLISECOND;
    if (text)
        ignore(reader, name, "it is not a number of milliseconds, from 1 up to an hour");
    return usual_ns;
}

void tracing_config_resolve(struct tracing_config *config, struct decoder *decoder)
{
    if (is_set_to("OTEL_SDK_DISABLED", "true") || is_set_to("OTEL_TRACES_EXPORTER", "none"))
        return;
    struct reader reader = {config, decoder};
    read_endpoint(&reader);
    config->is_on = config->to.target;
    if (!config->is_on) {
        if (config->section.key_positions && !config->section.faulty)
            diagnostics_warning(decoder->diagnostics, config->section.position,
                                "tracing has no effect without \"to\" or "
                                "OTEL_EXPORTER_OTLP_ENDPOINT");
        return;
    }
    if (config->to.location.port == OTLP_GRPC_PORT)
        diagnostics_warning(decoder->diagnostics, POSITION_OF(config, to),
                            "port 4317 is usually OTLP over gRPC; weft exports traces over HTTP, "
                            "which is usually on 4318");
    config->follows_parent = true;
    read_sampler(&reader);
    read_headers(&reader);
    read_resource(&reader);
    config->service =
        keep(&reader, slice_of(environment_get("OTEL_SERVICE_NAME") ?: config->service));
    config->delay_ns = read_milliseconds(&reader, "OTEL_BSP_SCHEDULE_DELAY", USUAL_DELAY_NS);
    config->timeout_ns = read_milliseconds(
        &reader, first_set("OTEL_EXPORTER_OTLP_TRACES_TIMEOUT", "OTEL_EXPORTER_OTLP_TIMEOUT"),
        USUAL_TIMEOUT_NS);
}
