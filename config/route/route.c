#include "config/route/route.h"

#include "base/strings/token.h"
#include "config/yaml/schema.h"

#include <strings.h>

static VALUE_PARSER(parse_replacement)
{
    if (*source->text != '/')
        return value_refuse(source, "must start with a slash");
    for (const unsigned char *at = (const unsigned char *)source->text; *at; at++)
        if (*at <= ' ' || *at > '~' || *at == '?' || *at == '#')
            return value_refuse(source, "must have spaces, ?, # and all but ASCII percent-encoded");
    return value_text.parse(&value_text, source, into);
}

static VALUE_PARSER(parse_limit)
{
    *(uint64_t *)into = UINT64_MAX;
    return strcmp(source->text, "none") == 0 ? 0 : value_size.parse(&value_size, source, into);
}

static VALUE_PARSER(parse_protocol)
{
    bool is_on;
    if (value_bool.parse(&value_bool, source, &is_on) == 0 || strcmp(source->text, "none") == 0 ||
        strcmp(source->text, "all") == 0 || strcmp(source->text, "*") == 0)
        return value_refuse(source, "is not a protocol: write any for all, or [] for none");
    struct slice version = slice_of(source->text), name = slice_split(&version, '/');
    if (!is_token(name) || (source->text[name.size] && !is_token(version)))
        return value_refuse(source, "is not a protocol, as in websocket or SPDY/3.1");
    return value_text.parse(&value_text, source, into);
}

static const struct value_type value_protocol = {"protocol or `any`", sizeof(char *),
                                                 .parse = parse_protocol};
static const struct value_type value_replacement = {"text", sizeof(char *),
                                                    .parse = parse_replacement};
static const struct value_type value_limit = {"size or `none`", sizeof(uint64_t),
                                              .parse = parse_limit};

static const struct key share_keys[] = {
    VALUE_KEY("", VALUE_COUNT(0, 1000000), struct share_config, weight, NULL),
    {0},
};

static const struct schema share_schema = {
    sizeof(struct share_config),
    share_keys,
    .shorthand = true,
    .name = VALUE_KEY("name", &value_name, struct share_config, upstream, NULL),
};

static bool has_location(const struct respond_config *respond)
{
    for (size_t i = 0; i < respond->headers.count; i++)
        if (strcasecmp(respond->headers.items[i].name ?: "", "Location") == 0)
            return true;
    return false;
}

static void check_respond(struct decoder *decoder, void *settings)
{
    struct respond_config *respond = settings;
    unsigned status = (unsigned)respond->status;
    bool has_body = respond->body.parts.count > 0 || respond->body.tail.size > 0;
    if (has_body && (status == 204 || status == 205 || status == 304))
        diagnostics_error(decoder->diagnostics, POSITION_OF(respond, body),
                          "body has no effect: a response with status %u has none", status);
}

static const struct key respond_keys[] = {
    VALUE_KEY("status", VALUE_COUNT(200, 599), struct respond_config, status, "From 200 to 599",
              .fallback = "200"),
    VALUE_KEY("body", &value_text_template, struct respond_config, body,
              "Its variables are escaped to suit the `Content-Type`", .fallback = ""),
    SECTION_KEY("headers", &header_rule_schema, struct respond_config, headers,
                "Any but those that frame the message, such as `Content-Length`",
                .shape = KEY_NAMED),
    {0},
};

static const struct schema respond_schema = {sizeof(struct respond_config), respond_keys,
                                             .shorthand = true, .check = check_respond};

/* `origin: true` says all that it has to by being there. */
static int parse_true(__attribute__((unused)) const struct value_type *type,
                      const struct value_source *source, __attribute__((unused)) void *into)
{
    bool value;
    if (value_bool.parse(&value_bool, source, &value) < 0)
        return value_refuse(source, "is neither true nor a map such as {capacity: 8}");
    return value ? 0 : value_refuse(source, "has no effect: leave the key out");
}

static const struct value_type value_true = {"`true`", 0, .parse = parse_true};

static const struct key origin_keys[] = {
    VALUE_KEY("", &value_true, struct origin_config, section, "`true` may stand for the map"),
    VALUE_KEY("capacity", VALUE_CAPACITY, struct origin_config, capacity,
              "How many requests work at once, while the rest queue; by default all"),
    {0},
};

static const struct schema origin_schema = {sizeof(struct origin_config), origin_keys,
                                            .shorthand = true};

static const struct key timeout_keys[] = {
    VALUE_KEY("connect", &value_timeout, struct route_timeouts, connect_ns,
              "To connect to a server", .fallback = "5s"),
    VALUE_KEY("response", &value_timeout, struct route_timeouts, response_ns,
              "From the request's last byte to the response's head", .fallback = "60s"),
    VALUE_KEY("idle", &value_timeout, struct route_timeouts, idle_ns, "The longest pause in a body",
              .fallback = "60s"),
    VALUE_KEY("tunnel", &value_timeout, struct route_timeouts, tunnel_ns,
              "The longest silence on a WebSocket or other upgraded connection", .fallback = "1h"),
    {0},
};

static const struct schema timeouts_schema = {sizeof(struct route_timeouts), .keys = timeout_keys};

static void refuse_proxy_timeouts(struct decoder *decoder, const struct route_timeouts *timeouts)
{
    if (GIVEN(timeouts, connect_ns))
        diagnostics_error(decoder->diagnostics, POSITION_OF(timeouts, connect_ns),
                          "connect has no effect on a route without proxy");
    if (GIVEN(timeouts, response_ns))
        diagnostics_error(decoder->diagnostics, POSITION_OF(timeouts, response_ns),
                          "response has no effect on a route without proxy");
}

static void check_split(struct decoder *decoder, struct route_config *route)
{
    for (size_t i = 0; i < route->split.count; i++)
        route->total_weight += route->split.items[i].weight;
    if (GIVEN(route, split) && route->total_weight == 0 && !route->section.faulty)
        diagnostics_error(decoder->diagnostics, POSITION_OF(route, split),
                          "proxy needs an upstream with a weight above 0");
}

static void check_new_prefix(struct decoder *decoder, struct route_config *route)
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

/* A redirect to the same host and path must change something else, or it would never end. */
static void prevent_loop(struct decoder *decoder, struct route_config *route)
{
    const struct redirect_config *redirect = &route->redirect;
    if (redirect->host || redirect->target || route->replace_prefix || route->section.faulty)
        return;
    if (redirect->scheme && !route->match.scheme)
        route->match.scheme = redirect->scheme == SCHEME_HTTPS ? SCHEME_HTTP : SCHEME_HTTPS;
    else if (!redirect->port && (!redirect->scheme || redirect->scheme == route->match.scheme))
        diagnostics_error(decoder->diagnostics, POSITION_OF(route, redirect),
                          "this redirect leads back to the same URL");
}

static void refuse_idle_keys(struct decoder *decoder, const struct route_config *route)
{
    if (route->action != ROUTE_PROXY)
        refuse_proxy_timeouts(decoder, &route->timeouts);
    if (route->action != ROUTE_PROXY && GIVEN(route, retries))
        diagnostics_error(decoder->diagnostics, POSITION_OF(route, retries),
                          "retries has no effect on a route without proxy");
    if (route->action != ROUTE_PROXY && GIVEN(route, hedge))
        diagnostics_error(decoder->diagnostics, POSITION_OF(route, hedge),
                          "hedge has no effect on a route without proxy");
    if (route->action != ROUTE_PROXY && GIVEN(route, upgrades))
        diagnostics_error(decoder->diagnostics, POSITION_OF(route, upgrades),
                          "upgrades has no effect on a route without proxy");
    bool passes_request = route->action == ROUTE_PROXY || route->action == ROUTE_ORIGIN;
    if (!passes_request && GIVEN(&route->headers, request))
        diagnostics_error(decoder->diagnostics, POSITION_OF(&route->headers, request),
                          "request has no effect on a route without proxy or origin");
}

static void warn_of_aimless_redirect(struct decoder *decoder, const struct route_config *route)
{
    unsigned status = (unsigned)route->respond.status;
    bool redirects = (status >= 301 && status <= 303) || status == 307 || status == 308;
    if (redirects && !has_location(&route->respond) && !GIVEN(&route->headers, response))
        diagnostics_warning(
            decoder->diagnostics, POSITION_OF(&route->respond, status),
            "a %u with no Location leads nowhere; write redirect: {to: URL, status: %u}", status,
            status);
}

static void check_groups_in_headers(struct decoder *decoder, const struct route_config *route,
                                    const struct header_rule *headers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        text_template_check_groups(&headers[i].value, route->match.regex,
                                   POSITION_OF(&headers[i], value), decoder->diagnostics);
}

static void check_groups(struct decoder *decoder, const struct route_config *route)
{
    if (route->match.section.faulty)
        return;
    const struct header_rules *sides[] = {&route->headers.request, &route->headers.response};
    for (size_t i = 0; i < COUNT_OF(sides); i++) {
        check_groups_in_headers(decoder, route, sides[i]->set.items, sides[i]->set.count);
        check_groups_in_headers(decoder, route, sides[i]->add.items, sides[i]->add.count);
    }
    const struct respond_config *respond = &route->respond;
    check_groups_in_headers(decoder, route, respond->headers.items, respond->headers.count);
    text_template_check_groups(&respond->body, route->match.regex, POSITION_OF(respond, body),
                               decoder->diagnostics);
}

static void check_route(struct decoder *decoder, void *settings)
{
    struct route_config *route = settings;
    int actions = (GIVEN(route, proxy) || GIVEN(route, split)) + GIVEN(route, respond) +
                  GIVEN(route, redirect) + GIVEN(route, origin);
    if (actions != 1) {
        diagnostics_error(decoder->diagnostics, route->section.position,
                          "a route %s one of proxy, respond, redirect and origin",
                          actions ? "takes only" : "needs");
        return;
    }
    route->action = GIVEN(route, respond)    ? ROUTE_RESPOND
                    : GIVEN(route, redirect) ? ROUTE_REDIRECT
                    : GIVEN(route, origin)   ? ROUTE_ORIGIN
                                             : ROUTE_PROXY;
    refuse_idle_keys(decoder, route);
    if (route->max_body == 0)
        diagnostics_warning(
            decoder->diagnostics, POSITION_OF(route, max_body),
            "max_body: 0 refuses every request that has a body; for no limit, write "
            "max_body: none");
    warn_of_aimless_redirect(decoder, route);
    check_split(decoder, route);
    check_groups(decoder, route);
    check_new_prefix(decoder, route);
    if (route->action == ROUTE_REDIRECT)
        prevent_loop(decoder, route);
}

static const struct key route_keys[] = {
    VALUE_KEY("name", &value_name, struct route_config, name,
              "Its label in metrics; by default `route-1`, `route-2` and so on"),
    SECTION_KEY("match", &match_schema, struct route_config, match,
                "Conditions that must all hold; with none, every request matches"),
    VALUE_KEY("proxy", &value_name, struct route_config, proxy,
              "Forward the request to this upstream"),
    SECTION_KEY("proxy", &share_schema, struct route_config, split,
                "Or to one of these, drawn by weight", .shape = KEY_NAMED),
    SECTION_KEY("respond", &respond_schema, struct route_config, respond,
                "Or answer with a fixed response"),
    SECTION_KEY("redirect", &redirect_schema, struct route_config, redirect,
                "Or send the client elsewhere"),
    SECTION_KEY("origin", &origin_schema, struct route_config, origin,
                "Or answer as `weft origin` does"),
    VALUE_KEY("strip_prefix", &value_bool, struct route_config, strip_prefix,
              "Take the matched `prefix` or `path` off the path", .fallback = "false"),
    VALUE_KEY("replace_prefix", &value_replacement, struct route_config, replace_prefix,
              "Or replace the matched part with this"),
    VALUE_KEY("max_body", &value_limit, struct route_config, max_body,
              "A request with a larger body gets 413", .fallback = "none"),
    VALUE_KEY("upgrades", &value_protocol, struct route_config, upgrades,
              "The protocols that a request may switch to; by default only `websocket`",
              .shape = KEY_LIST),
    SECTION_KEY("rate_limit", &rate_limit_schema, struct route_config, rate_limit,
                "Requests that come faster than this get 429"),
    SECTION_KEY("headers", &route_headers_schema, struct route_config, headers,
                "Changes to the headers of requests and responses"),
    VALUE_KEY("deadline", &value_timeout, struct route_config, deadline_ns,
              "For the whole exchange; a client can only shorten it", .fallback = "none"),
    SECTION_KEY("timeouts", &timeouts_schema, struct route_config, timeouts,
                "Limits on each step; a transfer that keeps moving is never cut"),
    SECTION_KEY("retries", &retries_schema, struct route_config, retries,
                "Send a request that failed again, within its deadline"),
    VALUE_KEY("hedge", &value_hedge, struct route_config, hedge,
              "Send an idempotent request a second time after this long, as in `20ms` or `p95`",
              .fallback = "off"),
    VALUE_KEY("server_timing", &value_bool, struct route_config, server_timing,
              "Add a `Server-Timing` header to responses; by default as at the top level"),
    {0},
};

const struct schema route_schema = {sizeof(struct route_config), route_keys, .check = check_route};
