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
    for (const unsigned char *at = (const unsigned char *)source->text; *at; at++)
        if (*at <= ' ' || *at > '~' || *at == '#')
            return value_refuse(source, "must have spaces, # and all but ASCII percent-encoded");
    if (slice_starts_with(slice_of(source->text), SLICE("http")))
        return value_refuse(source, "must be a path; to send the client to a URL, use redirect");
    TRY(text_template_parse(source, slice_of(source->text), into));
    return url_template_check_target(into, source->problem);
}

const struct value_type value_rewrite = {"text with variables", sizeof(struct text_template),
                                         .parse = parse_rewrite, .takes_variables = true};

/* Why the key that changes the route's path has no effect, or NULL. */
static const char *find_obstacle(const struct route_config *route)
{
    const struct match_config *match = &route->match;
    if (route->sub_path && !GIVEN(match, prefixes))
        return "without a prefix to match";
    if (!GIVEN(route, rewrite) && !GIVEN(match, prefixes) && !GIVEN(match, paths))
        return "without a prefix or a path to match";
    if (route->action == ROUTE_RESPOND)
        return "on a route with respond";
    if (route->sub_path && route->action == ROUTE_REDIRECT)
        return "on a route with redirect";
    if (text_template_is_set(&route->redirect.url.target))
        return "on a redirect that has a path of its own";
    return NULL;
}

void rewrite_check_route(struct decoder *decoder, struct route_config *route)
{
    const struct {
        const char *name;
        bool is_used;
        struct position position;
    } keys[] = {
        {"sub_path", route->sub_path, POSITION_OF(route, sub_path)},
        {"rewrite", GIVEN(route, rewrite), POSITION_OF(route, rewrite)},
        {"replace_prefix", route->replace_prefix, POSITION_OF(route, replace_prefix)},
        {"strip_prefix", route->strip_prefix, POSITION_OF(route, strip_prefix)},
    };
    const char *first = NULL, *obstacle = find_obstacle(route);
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (keys[i].is_used && (first || obstacle))
            diagnostics_error(decoder->diagnostics, keys[i].position, "%s has no effect %s%s",
                              keys[i].name, first ? "beside " : obstacle, first ?: "");
        first = first ?: keys[i].is_used ? keys[i].name : NULL;
    }
    if (!route->match.section.faulty)
        text_template_check_groups(&route->rewrite, route->match.regex, POSITION_OF(route, rewrite),
                                   decoder->diagnostics);
    if (route->strip_prefix || route->sub_path)
        route->replace_prefix = "/";
}
