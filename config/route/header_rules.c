#include "config/route/header_rules.h"

#include "config/common/header.h"
#include "config/yaml/schema.h"

#include <strings.h>

static VALUE_PARSER(parse_value)
{
    const char *checked;
    TRY(value_header_value.parse(&value_header_value, source, &checked));
    return text_template_parse(source, slice_trim(slice_of(source->text)), into);
}

static const struct value_type value_header_template = {
    "text with variables", sizeof(struct text_template), .parse = parse_value,
    .takes_variables = true};

static const struct key header_keys[] = {
    VALUE_KEY("", &value_header_template, struct header_rule, value, NULL),
    {0},
};

const struct schema header_rule_schema = {
    sizeof(struct header_rule),
    header_keys,
    .shorthand = true,
    .name = VALUE_KEY("name", &value_header_name, struct header_rule, name, NULL),
};

static bool is_host(const char *name)
{
    return name && strcasecmp(name, "Host") == 0;
}

static void refuse_host(struct decoder *decoder, struct position position, const char *name)
{
    if (is_host(name))
        diagnostics_error(decoder->diagnostics, position,
                          "Host can only be set, and only on a request");
}

static void check_rules(struct decoder *decoder, void *settings)
{
    const struct header_rules *rules = settings;
    for (size_t i = 0; i < rules->remove.count; i++)
        refuse_host(decoder, POSITION_OF(rules, remove), rules->remove.items[i]);
    for (size_t i = 0; i < rules->add.count; i++)
        refuse_host(decoder, rules->add.items[i].section.position, rules->add.items[i].name);
}

static const struct key rule_keys[] = {
    VALUE_KEY("remove", &value_header_name, struct header_rules, remove,
              "Drop every header with one of these names", .shape = KEY_LIST),
    SECTION_KEY("set", &header_rule_schema, struct header_rules, set,
                "Then set these headers, replacing any of the same name", .shape = KEY_NAMED),
    SECTION_KEY("add", &header_rule_schema, struct header_rules, add,
                "Then add these headers, keeping any of the same name", .shape = KEY_NAMED),
    {0},
};

static const struct schema rules_schema = {sizeof(struct header_rules), rule_keys,
                                           .check = check_rules};

static void check_authority(struct decoder *decoder, const struct header_rule *host)
{
    struct url url;
    struct problem problem;
    struct slice text = host->value.tail;
    if (strcspn(text.data, "/?#") < text.size ||
        url_parse(text, decoder->arena, &url, &problem) < 0)
        diagnostics_error(decoder->diagnostics, POSITION_OF(host, value),
                          "Host must be a host with an optional port, not \"%.*s\"",
                          SLICE_FORMAT(slice_first(text, 200)));
}

static void check_headers(struct decoder *decoder, void *settings)
{
    const struct route_headers *headers = settings;
    for (size_t i = 0; i < headers->request.set.count; i++) {
        const struct header_rule *header = &headers->request.set.items[i];
        if (is_host(header->name) && header->value.tail.data && header->value.parts.count == 0)
            check_authority(decoder, header);
    }
    for (size_t i = 0; i < headers->response.set.count; i++) {
        const struct header_rule *header = &headers->response.set.items[i];
        refuse_host(decoder, header->section.position, header->name);
    }
}

static const struct key direction_keys[] = {
    SECTION_KEY("request", &rules_schema, struct route_headers, request,
                "On the way in, after weft has added its own headers"),
    SECTION_KEY("response", &rules_schema, struct route_headers, response,
                "On every final response of the route, weft's own errors included"),
    {0},
};

const struct schema route_headers_schema = {sizeof(struct route_headers), direction_keys,
                                            .check = check_headers};
