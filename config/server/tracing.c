#include "config/server/tracing.h"

#include "config/yaml/schema.h"

enum { MOST_HEADERS = 64 };

static VALUE_PARSER(parse_collector)
{
    struct url *url = into;
    TRY(value_url.parse(&value_url, source, url));
    if (strcmp(url->target, "/") == 0)
        url->target = OTLP_TRACES_PATH;
    return 0;
}

static const struct value_type value_collector = {"URL", sizeof(struct url),
                                                  .parse = parse_collector};

static const struct key tracing_keys[] = {
    VALUE_KEY("to", &value_collector, struct tracing_config, to,
              "A collector that takes OTLP over HTTP; a URL with no path gets `/v1/traces`"),
    VALUE_KEY("sample", &value_percentage, struct tracing_config, sample,
              "The share of new traces to keep, whatever becomes of their requests",
              .fallback = "100%"),
    VALUE_KEY("slower_than", &value_timeout, struct tracing_config, slower_than_ns,
              "Also keep every request that takes longer than this", .fallback = "none"),
    VALUE_KEY("errors", &value_bool, struct tracing_config, errors,
              "Also keep every request that fails", .fallback = "true"),
    VALUE_KEY("service", &value_name, struct tracing_config, service, "The `service.name`",
              .fallback = "weft"),
    SECTION_KEY("headers", &header_schema, struct tracing_config, headers,
                "Sent to the collector, as for an API key", .shape = KEY_NAMED,
                .most = MOST_HEADERS),
    {0},
};

const struct schema tracing_schema = {sizeof(struct tracing_config), tracing_keys,
                                      .shorthand = true};
