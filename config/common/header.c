#include "config/common/header.h"

#include "base/memory.h"
#include "base/strings/token.h"
#include "config/yaml/schema.h"

#include <strings.h>

static VALUE_PARSER(parse_name)
{
    static const char *const framing[] = {
        "Connection", "Content-Length", "Keep-Alive",        "Proxy-Connection",
        "TE",         "Trailer",        "Transfer-Encoding", "Upgrade",
    };
    if (!is_token(slice_of(source->text)))
        return value_refuse(source, "is not a header name");
    for (size_t i = 0; i < COUNT_OF(framing); i++)
        if (strcasecmp(source->text, framing[i]) == 0)
            return value_refuse(source, "belongs to the framing, which weft writes itself");
    return value_text.parse(&value_text, source, into);
}

static VALUE_PARSER(parse_value)
{
    for (const unsigned char *at = (const unsigned char *)source->text; *at; at++)
        if ((*at < ' ' && *at != '\t') || *at == 0x7f)
            return problem_set(source->problem, -EINVAL,
                               "a header's value cannot hold a line break or control character");
    struct slice value = slice_trim(slice_of(source->text));
    *(const char **)into = must(arena_string(source->arena, value));
    return 0;
}

const struct value_type value_header_name = {"text", sizeof(char *), .parse = parse_name};
const struct value_type value_header_value = {"text", sizeof(char *), .parse = parse_value};

static const struct key header_keys[] = {
    VALUE_KEY("", &value_header_value, struct header_config, value, NULL),
    {0},
};

const struct schema header_schema = {
    sizeof(struct header_config),
    header_keys,
    .shorthand = true,
    .name = VALUE_KEY("name", &value_header_name, struct header_config, name, NULL),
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
              "Drop every field with one of these names", .shape = KEY_LIST),
    SECTION_KEY("set", &header_schema, struct header_rules, set,
                "Then put these in place of any with their names", .shape = KEY_NAMED),
    SECTION_KEY("add", &header_schema, struct header_rules, add,
                "Then add these after any with their names", .shape = KEY_NAMED),
    {0},
};

static const struct schema rules_schema = {sizeof(struct header_rules), rule_keys,
                                           .check = check_rules};

static void check_authority(struct decoder *decoder, const struct header_config *host)
{
    struct url url;
    struct problem problem;
    if (strpbrk(host->value, "/?#") ||
        url_parse(slice_of(host->value), decoder->arena, &url, &problem) < 0)
        diagnostics_error(decoder->diagnostics, POSITION_OF(host, value),
                          "Host must be a host with an optional port, not \"%.200s\"", host->value);
}

static void check_headers(struct decoder *decoder, void *settings)
{
    const struct route_headers *headers = settings;
    for (size_t i = 0; i < headers->request.set.count; i++) {
        const struct header_config *header = &headers->request.set.items[i];
        if (is_host(header->name) && header->value)
            check_authority(decoder, header);
    }
    for (size_t i = 0; i < headers->response.set.count; i++) {
        const struct header_config *header = &headers->response.set.items[i];
        refuse_host(decoder, header->section.position, header->name);
    }
}

static const struct key direction_keys[] = {
    SECTION_KEY("request", &rules_schema, struct route_headers, request,
                "On the way in, after weft has added its own fields"),
    SECTION_KEY("response", &rules_schema, struct route_headers, response,
                "On every final response of the route, weft's own errors included"),
    {0},
};

const struct schema route_headers_schema = {sizeof(struct route_headers), direction_keys,
                                            .check = check_headers};
