#include "config/route/redirect.h"

#include "base/memory.h"
#include "config/common/header.h"
#include "config/route/route.h"
#include "config/yaml/schema.h"

static VALUE_PARSER(parse_to)
{
    const char *trimmed;
    TRY(value_header_value.parse(&value_header_value, source, &trimmed));
    return text_template_parse(
        source, source->variables.count ? slice_trim(slice_of(source->text)) : slice_of(trimmed),
        into);
}

static struct text_template fixed_host(const char *host, struct arena *arena)
{
    if (strchr(host, ':'))
        host = must((void *)ARENA_JOIN(arena, SLICE("["), slice_of(host), SLICE("]\0")).data);
    return (struct text_template){.tail = slice_of(must(arena_string(arena, slice_of(host))))};
}

static VALUE_PARSER(parse_host)
{
    if (source->variables.count > 0) {
        TRY(text_template_parse(source, slice_of(source->text), into));
        return url_template_check_authority(into, source->arena, source->problem);
    }
    const char *host;
    TRY(value_host.parse(&value_host, source, &host));
    *(struct text_template *)into = fixed_host(host, source->arena);
    return 0;
}

static const struct value_type value_to = {"text with variables", sizeof(struct text_template),
                                           .parse = parse_to, .takes_variables = true};
static const struct value_type value_host_template = {"host with variables",
                                                      sizeof(struct text_template),
                                                      .parse = parse_host, .takes_variables = true};

static int split_fixed_url(const char *to, struct arena *arena, struct redirect_config *parts,
                           struct problem *problem)
{
    struct url url;
    TRY(url_parse(slice_of(to), arena, &url, problem));
    parts->url.scheme = url.scheme == URL_HTTPS ? SCHEME_HTTPS : SCHEME_HTTP;
    parts->url.authority = fixed_host(url.location.host, arena);
    parts->port = url.location.port;
    const char *target = strpbrk(strstr(to, "://") + strlen("://"), "/?#");
    if (target)
        parts->url.target.tail = slice_of(target);
    return 0;
}

static int split(struct text_template text, struct arena *arena, struct redirect_config *parts,
                 struct problem *problem)
{
    if (text.parts.count > 0)
        return url_template_split(text, arena, &parts->url, problem);
    const char *to = text.tail.data;
    if (to[0] == '/' && to[1] != '/') {
        parts->url.target = text;
        return 0;
    }
    if (strstr(to, "://"))
        return split_fixed_url(to, arena, parts, problem);
    struct value_source source = {.text = to, .problem = problem};
    if (value_scheme.parse(&value_scheme, &source, &parts->url.scheme) < 0)
        return problem_set(problem, -EINVAL,
                           "\"%.200s\" is not a URL with its scheme, a path, http or https", to);
    return 0;
}

static void spread(struct decoder *decoder, struct redirect_config *redirect)
{
    struct redirect_config parts = {0};
    struct problem problem;
    struct url_template *url = &redirect->url;
    if (split(redirect->to, decoder->arena, &parts, &problem) < 0) {
        diagnostics_error(decoder->diagnostics, POSITION_OF(redirect, to), "to: %s", problem.text);
        return;
    }
    bool has_host = text_template_is_set(&parts.url.authority);
    if (has_host ? url->scheme || text_template_is_set(&url->authority) || redirect->port
                 : parts.url.scheme && url->scheme)
        diagnostics_error(decoder->diagnostics, POSITION_OF(redirect, to),
                          "to: \"%.*s\" already says what scheme, host or port does",
                          SLICE_FORMAT(redirect->to.parts.count
                                           ? SLICE("the URL")
                                           : slice_first(redirect->to.tail, 200)));
    url->scheme = parts.url.scheme ?: url->scheme;
    url->target = parts.url.target;
    if (has_host) {
        url->authority = parts.url.authority;
        redirect->port = parts.port;
    }
}

static void check_redirect(struct decoder *decoder, void *settings)
{
    struct redirect_config *redirect = settings;
    if (text_template_is_set(&redirect->to))
        spread(decoder, redirect);
    if (redirect->status >= 304 && redirect->status <= 306)
        diagnostics_error(decoder->diagnostics, POSITION_OF(redirect, status),
                          "status: a redirect has 301, 302, 303, 307 or 308");
    if (GIVEN(redirect, keep_query) && url_template_has_query(&redirect->url.target))
        diagnostics_error(decoder->diagnostics, POSITION_OF(redirect, keep_query),
                          "keep_query has no effect, since to has a query of its own");
}

static const struct key redirect_keys[] = {
    VALUE_KEY("to", &value_to, struct redirect_config, to,
              "`https`, a URL or a path; the request's path is kept if this has none"),
    VALUE_KEY("scheme", &value_scheme, struct redirect_config, url.scheme,
              "By default the request's"),
    VALUE_KEY("host", &value_host_template, struct redirect_config, url.authority,
              "By default the request's"),
    VALUE_KEY("port", VALUE_COUNT(1, 65535), struct redirect_config, port,
              "By default the request's, unless the scheme or the host changes"),
    VALUE_KEY("keep_query", &value_bool, struct redirect_config, keep_query,
              "Pass the request's query on, unless `to` has one", .fallback = "true"),
    VALUE_KEY("status", VALUE_COUNT(301, 308), struct redirect_config, status,
              "301, 302, 303, 307 or 308", .fallback = "308"),
    {0},
};

const struct schema redirect_schema = {sizeof(struct redirect_config), redirect_keys,
                                       .shorthand = true, .check = check_redirect};

static void check_groups(struct decoder *decoder, const struct route_config *route)
{
    const struct redirect_config *redirect = &route->redirect;
    text_template_check_groups(&redirect->to, route->match.regex, POSITION_OF(redirect, to),
                               decoder->diagnostics);
    if (GIVEN(redirect, url.authority))
        text_template_check_groups(&redirect->url.authority, route->match.regex,
                                   POSITION_OF(redirect, url.authority), decoder->diagnostics);
}

/* A redirect to the same host and path must change something else, or it would never end. */
void redirect_check_route(struct decoder *decoder, struct route_config *route)
{
    if (route->action != ROUTE_REDIRECT || route->section.faulty)
        return;
    check_groups(decoder, route);
    const struct url_template *url = &route->redirect.url;
    if (text_template_is_set(&url->authority) || text_template_is_set(&url->target) ||
        route->replace_prefix || GIVEN(route, rewrite))
        return;
    if (url->scheme && !route->match.scheme)
        route->match.scheme = url->scheme == SCHEME_HTTPS ? SCHEME_HTTP : SCHEME_HTTPS;
    else if (!route->redirect.port && (!url->scheme || url->scheme == route->match.scheme))
        diagnostics_error(decoder->diagnostics, POSITION_OF(route, redirect),
                          "this redirect leads back to the same URL");
}
