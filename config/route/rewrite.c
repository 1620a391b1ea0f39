#include "config/route/route.h"

#include "config/yaml/schema.h"

static VALUE_PARSER(parse_replacement)
{
    if (*source->text != '/')
        return value_refuse(source, "must start with a slash");
    for (const unsigned char *at = (const unsigned char *)source->text; *at; at++)
        if (*at <= ' ' || *at > '~' || *at == '?' || *at == '#')
            return value_refuse(source, "must have spaces, ?, # and all but ASCII percent-encoded");
    return value_text.parse(&value_text, source, into);
}

const struct value_type value_replacement = {"text", sizeof(char *), .parse = parse_replacement};

static VALUE_PARSER(parse_rewrite)
{
    return text_template_parse(source, slice_of(source->text), into);
}

const struct value_type value_rewrite = {"text with variables", sizeof(struct text_template),
                                         .parse = parse_rewrite, .takes_variables = true};

void rewrite_check_route(struct decoder *decoder, struct route_config *route)
{
    if (!route->strip_prefix && !route->replace_prefix)
        return;
    const char *key = route->strip_prefix ? "strip_prefix" : "replace_prefix", *reason = NULL;
    if (route->strip_prefix && route->replace_prefix)
        reason = "beside replace_prefix";
    else if (!GIVEN(&route->match, prefix) && !GIVEN(&route->match, path))
        reason = "without a prefix or a path to match";
    else if (route->action == ROUTE_RESPOND)
        reason = "on a route with respond";
    else if (route->redirect.target)
        reason = "on a redirect that has a path of its own";
    if (reason)
        diagnostics_error(decoder->diagnostics,
                          route->strip_prefix ? POSITION_OF(route, strip_prefix)
                                              : POSITION_OF(route, replace_prefix),
                          "%s has no effect %s", key, reason);
    if (route->strip_prefix)
        route->replace_prefix = "/";
}
