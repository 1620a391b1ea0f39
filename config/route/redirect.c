#include "config/route/redirect.h"

#include "base/memory.h"
#include "config/common/header.h"
#include "config/route/route.h"
#include "config/yaml/schema.h"

static void refuse_twice(struct decoder *decoder, const struct redirect_config *redirect)
{
    diagnostics_error(decoder->diagnostics, POSITION_OF(redirect, to),
                      "to: \"%.200s\" already says what scheme, host or port does", redirect->to);
}

static void spread_url(struct decoder *decoder, struct redirect_config *redirect,
                       const char *authority)
{
    struct url url;
    struct problem problem;
    if (url_parse(slice_of(redirect->to), decoder->arena, &url, &problem) < 0) {
        diagnostics_error(decoder->diagnostics, POSITION_OF(redirect, to), "to: %s", problem.text);
        return;
    }
    if (redirect->scheme || redirect->host || redirect->port)
        refuse_twice(decoder, redirect);
    redirect->scheme = url.scheme == URL_HTTPS ? SCHEME_HTTPS : SCHEME_HTTP;
    redirect->host = must(arena_string(decoder->arena, slice_of(url.location.host)));
    redirect->port = url.location.port;
    redirect->target = strpbrk(authority, "/?#");
}

static void spread(struct decoder *decoder, struct redirect_config *redirect)
{
    const char *to = redirect->to, *slashes = strstr(to, "://");
    struct problem problem;
    struct value_source source = {.text = to, .problem = &problem};
    if (to[0] == '/' && to[1] != '/')
        redirect->target = to;
    else if (slashes)
        spread_url(decoder, redirect, slashes + strlen("://"));
    else if (value_scheme.parse(&value_scheme, &source, &redirect->scheme) < 0)
        diagnostics_error(decoder->diagnostics, POSITION_OF(redirect, to),
                          "to: \"%.200s\" is not a URL with its scheme, a path, http or https", to);
    else if (GIVEN(redirect, scheme))
        refuse_twice(decoder, redirect);
}

static void check_redirect(struct decoder *decoder, void *settings)
{
    struct redirect_config *redirect = settings;
    if (redirect->to)
        spread(decoder, redirect);
    if (redirect->status >= 304 && redirect->status <= 306)
        diagnostics_error(decoder->diagnostics, POSITION_OF(redirect, status),
                          "status: a redirect has 301, 302, 303, 307 or 308");
    if (GIVEN(redirect, keep_query) && redirect->target && strchr(redirect->target, '?'))
        diagnostics_error(decoder->diagnostics, POSITION_OF(redirect, keep_query),
                          "keep_query has no effect, since to has a query of its own");
}

static const struct key redirect_keys[] = {
    VALUE_KEY("to", &value_header_value, struct redirect_config, to,
              "`https`, a URL or a path; the request's path is kept if this has none"),
    VALUE_KEY("scheme", &value_scheme, struct redirect_config, scheme, "By default the request's"),
    VALUE_KEY("host", &value_host, struct redirect_config, host, "By default the request's"),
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

/* A redirect to the same host and path must change something else, or it would never end. */
void redirect_check_route(struct decoder *decoder, struct route_config *route)
{
    const struct redirect_config *redirect = &route->redirect;
    if (route->action != ROUTE_REDIRECT || redirect->host || redirect->target ||
        route->replace_prefix || route->section.faulty)
        return;
    if (redirect->scheme && !route->match.scheme)
        route->match.scheme = redirect->scheme == SCHEME_HTTPS ? SCHEME_HTTP : SCHEME_HTTPS;
    else if (!redirect->port && (!redirect->scheme || redirect->scheme == route->match.scheme))
        diagnostics_error(decoder->diagnostics, POSITION_OF(route, redirect),
                          "this redirect leads back to the same URL");
}
