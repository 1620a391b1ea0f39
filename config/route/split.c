#include "config/route/split.h"

#include "config/route/route.h"
#include "config/yaml/schema.h"

#define MIRROR_BODY_LIMIT (64 << 20)

static const struct key share_keys[] = {
    VALUE_KEY("", VALUE_COUNT(0, 1000000), struct share_config, weight, NULL),
    {0},
};

const struct schema share_schema = {
    sizeof(struct share_config),
    share_keys,
    .shorthand = true,
    .name = VALUE_KEY("name", &value_name, struct share_config, upstream, NULL),
};

static VALUE_PARSER(parse_sticky_key)
{
    static struct template_part client = {SLICE_INIT(""), {.kind = VARIABLE_CLIENT_IP}};
    if (source->variables.count > 0)
        return text_template_parse(source, slice_of(source->text), into);
    if (strcmp(source->text, "client") != 0)
        return value_refuse(source,
                            "is neither client nor a text with variables, as in ${cookie.session}");
    *(struct text_template *)into = (struct text_template){{&client, 1}, SLICE("")};
    return 0;
}

static const struct value_type value_sticky_key = {
    "`client` or text with variables", sizeof(struct text_template), .parse = parse_sticky_key,
    .takes_variables = true};

static const struct key sticky_keys[] = {
    VALUE_KEY("by", &value_sticky_key, struct sticky_config, by,
              "Requests with the same value go to the same upstream", .required = true),
    {0},
};

const struct schema sticky_schema = {sizeof(struct sticky_config), sticky_keys, .shorthand = true};

static void check_mirror(struct decoder *decoder, void *settings)
{
    struct mirror_config *mirror = settings;
    if (mirror->max_body > MIRROR_BODY_LIMIT)
        diagnostics_error(decoder->diagnostics, POSITION_OF(mirror, max_body),
                          "max_body is at most 64MiB, since a copy is held in memory");
}

static const struct key mirror_keys[] = {
    VALUE_KEY("to", &value_name, struct mirror_config, upstream,
              "The upstream that gets the copies", .required = true),
    VALUE_KEY("share", &value_percentage, struct mirror_config, share,
              "How many of the requests are copied", .fallback = "100%"),
    VALUE_KEY("max_body", &value_size, struct mirror_config, max_body,
              "A request with a larger body is not copied", .fallback = "1MiB"),
    VALUE_KEY("max_in_flight", VALUE_COUNT(1, 4096), struct mirror_config, max_in_flight,
              "While this many copies are under way, no more are made", .fallback = "128"),
    VALUE_KEY("timeout", &value_timeout, struct mirror_config, timeout_ns,
              "For a copy and all of its response", .fallback = "10s"),
    {0},
};

const struct schema mirror_schema = {sizeof(struct mirror_config), mirror_keys, .shorthand = true,
                                     .check = check_mirror};

static bool sends_to(const struct route_config *route, const char *upstream)
{
    for (size_t i = 0; i < route->split.count; i++) {
        const struct share_config *share = &route->split.items[i];
        if (share->weight > 0 && share->upstream && strcmp(share->upstream, upstream) == 0)
            return true;
    }
    const char *own = route->proxy ?: route->php.upstream;
    return own && strcmp(own, upstream) == 0;
}

void split_check_route(struct decoder *decoder, struct route_config *route)
{
    struct diagnostics *diagnostics = decoder->diagnostics;
    for (size_t i = 0; i < route->split.count; i++)
        route->total_weight += route->split.items[i].weight;
    if (GIVEN(route, split) && route->total_weight == 0 && !route->section.faulty)
        diagnostics_error(diagnostics, POSITION_OF(route, split),
                          "proxy needs an upstream with a weight above 0");
    if (GIVEN(route, sticky) && !GIVEN(route, split))
        diagnostics_error(diagnostics, POSITION_OF(route, sticky),
                          "split has no effect without weights, as in proxy: {a: 95, b: 5}");
    text_template_check_groups(&route->sticky.by, route->match.regex, POSITION_OF(route, sticky),
                               diagnostics);
    if (GIVEN(route, mirror) && !route_has_upstream(route))
        diagnostics_error(diagnostics, POSITION_OF(route, mirror),
                          "mirror has no effect on a route without proxy");
    else if (route->mirror.upstream && sends_to(route, route->mirror.upstream))
        diagnostics_error(diagnostics, POSITION_OF(route, mirror),
                          "mirror names \"%s\", which would get the same request twice",
                          route->mirror.upstream);
}
