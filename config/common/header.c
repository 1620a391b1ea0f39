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
