#include "config/route/route.h"

#include "base/clock.h"
#include "base/strings/token.h"
#include "config/yaml/schema.h"

#include <strings.h>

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

static VALUE_PARSER(parse_allowed)
{
    if (strcmp(source->text, "none") == 0 || strcmp(source->text, "false") == 0)
        return value_refuse(source,
                            "is ambiguous: write [] to let nobody in, or off for everybody");
    return value_ip_range.parse(&value_ip_range, source, into);
}

static const struct value_type value_allowed = {"IP range", sizeof(struct ip_range),
                                                .parse = parse_allowed};
static const struct value_type value_protocol = {"protocol or `any`", sizeof(char *),
                                                 .parse = parse_protocol};
static const struct value_type value_limit = {"size or `none`", sizeof(uint64_t),
                                              .parse = parse_limit};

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

static bool passes_request(const struct route_config *route)
{
    return route_has_upstream(route) || route->action == ROUTE_ORIGIN;
}

static void refuse_idle_keys(struct decoder *decoder, const struct route_config *route)
{
    if (!route_has_upstream(route) && WRITTEN(route, timeouts))
        refuse_proxy_timeouts(decoder, &route->timeouts);
    if (!route_has_upstream(route) && WRITTEN(route, retries))
        diagnostics_error(decoder->diagnostics, POSITION_OF(route, retries),
                          "retries has no effect on a route without proxy");
    if (!route_has_upstream(route) && WRITTEN(route, hedge))
        diagnostics_error(decoder->diagnostics, POSITION_OF(route, hedge),
                          "hedge has no effect on a route without proxy");
    if (!route_has_upstream(route) && WRITTEN(route, priority) && !GIVEN(route, auth))
        diagnostics_error(decoder->diagnostics, POSITION_OF(route, priority),
                          "priority has no effect on a route without proxy");
    if (!route_has_upstream(route) && WRITTEN(route, upgrades))
        diagnostics_error(decoder->diagnostics, POSITION_OF(route, upgrades),
                          "upgrades has no effect on a route without proxy");
    if (!passes_request(route) && WRITTEN(route, headers) && GIVEN(&route->headers, request))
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
    for (size_t i = 0; WRITTEN(route, headers) && i < COUNT_OF(sides); i++) {
        check_groups_in_headers(decoder, route, sides[i]->set.items, sides[i]->set.count);
        check_groups_in_headers(decoder, route, sides[i]->add.items, sides[i]->add.count);
    }
    if (WRITTEN(route, rate_limit))
        text_template_check_groups(&route->rate_limit.by.text, route->match.regex,
                                   POSITION_OF(&route->rate_limit, by), decoder->diagnostics);
    const struct respond_config *respond = &route->respond;
    check_groups_in_headers(decoder, route, respond->headers.items, respond->headers.count);
    text_template_check_groups(&respond->body, route->match.regex, POSITION_OF(respond, body),
                               decoder->diagnostics);
}

static bool choose_action(struct decoder *decoder, struct route_config *route)
{
    bool proxies = GIVEN(route, proxy) || GIVEN(route, split);
    int actions = (proxies || GIVEN(route, files)) + GIVEN(route, php) + GIVEN(route, respond) +
                  GIVEN(route, redirect) + GIVEN(route, origin);
    if (actions != 1) {
        diagnostics_error(decoder->diagnostics, route->section.position,
                          "a route %s one of proxy, files, php, respond, redirect and origin",
                          actions ? "takes only" : "needs");
        return false;
    }
    route->action = proxies                  ? ROUTE_PROXY
                    : GIVEN(route, files)    ? ROUTE_FILES
                    : GIVEN(route, php)      ? ROUTE_PHP
                    : GIVEN(route, respond)  ? ROUTE_RESPOND
                    : GIVEN(route, redirect) ? ROUTE_REDIRECT
                                             : ROUTE_ORIGIN;
    return true;
}

static void check_route(struct decoder *decoder, void *settings)
{
    static void (*const checks[])(struct decoder * decoder, struct route_config * route) = {
        split_check_route, rewrite_check_route, redirect_check_route, files_check_route,
        php_check_route,   auth_check_route,    cors_check_route,     cache_check_route,
    };
    struct route_config *route = settings;
    if (!choose_action(decoder, route))
        return;
    refuse_idle_keys(decoder, route);
    if (!passes_request(route))
        route->headers.request = (struct header_rules){0};
    check_groups(decoder, route);
    if (route->max_body == 0)
        diagnostics_warning(
            decoder->diagnostics, POSITION_OF(route, max_body),
            "max_body: 0 refuses every request that has a body; for no limit, write "
            "max_body: none");
    warn_of_aimless_redirect(decoder, route);
    for (size_t i = 0; i < COUNT_OF(checks); i++)
        checks[i](decoder, route);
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
    SECTION_KEY("files", &files_schema, struct route_config, files,
                "Or serve files; beside `proxy`, the file if there is one, and else the upstream"),
    SECTION_KEY("php", &php_schema, struct route_config, php, "Or run a PHP application"),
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
    VALUE_KEY("rewrite", &value_rewrite, struct route_config, rewrite,
              "Or replace the whole path with this; the query is kept unless this has one"),
    VALUE_KEY("sub_path", &value_bool, struct route_config, sub_path,
              "Or run an application under the matched `prefix`: strip the prefix, send "
              "`X-Forwarded-Prefix`, and mend `Location` and cookie paths",
              .fallback = "false"),
    VALUE_KEY("allow", &value_allowed, struct route_config, allow,
              "Only clients with these addresses, CIDR ranges or `unix` get in; others get 403",
              .shape = KEY_LIST, .inherits = true, .may_be_off = true, .needs_word_off = true),
    VALUE_KEY("deny", &value_ip_range, struct route_config, deny,
              "Clients with these get 403, even if `allow` has them", .shape = KEY_LIST,
              .inherits = true, .may_be_off = true),
    SECTION_KEY("auth", &auth_schema, struct route_config, auth, "Who may use the route",
                .inherits = true, .may_be_off = true),
    SECTION_KEY("cors", &cors_schema, struct route_config, cors,
                "Let scripts from other origins use the route", .inherits = true,
                .may_be_off = true),
    SECTION_KEY("compress", &compress_schema, struct route_config, compress,
                "Compress responses for clients that accept it", .inherits = true,
                .may_be_off = true),
    SECTION_KEY("cache", &cache_schema, struct route_config, cache,
                "Store the responses of `proxy` or `php`, and answer from them", .inherits = true,
                .may_be_off = true),
    SECTION_KEY("errors", &errors_schema, struct route_config, errors, "How weft's own errors look",
                .inherits = true),
    VALUE_KEY("max_body", &value_limit, struct route_config, max_body,
              "A request with a larger body gets 413", .fallback = "none", .inherits = true),
    VALUE_KEY("upgrades", &value_protocol, struct route_config, upgrades,
              "The protocols that a request may switch to; by default only `websocket`",
              .shape = KEY_LIST, .inherits = true),
    SECTION_KEY("rate_limit", &rate_limit_schema, struct route_config, rate_limit,
                "Requests that come faster than this get 429", .inherits = true,
                .may_be_off = true),
    SECTION_KEY("headers", &route_headers_schema, struct route_config, headers,
                "Changes to the headers of requests and responses", .inherits = true,
                .may_be_off = true),
    VALUE_KEY("deadline", &value_timeout, struct route_config, deadline_ns,
              "For the whole exchange; a client can only shorten it", .fallback = "none",
              .inherits = true),
    VALUE_KEY("client_deadline", &value_bool, struct route_config, client_deadline,
              "Obey `X-Timeout-Ms` and the like; if not, the client's are dropped",
              .fallback = "true", .inherits = true),
    SECTION_KEY("timeouts", &timeouts_schema, struct route_config, timeouts,
                "Limits on each step; a transfer that keeps moving is never cut", .inherits = true),
    SECTION_KEY("retries", &retries_schema, struct route_config, retries,
                "Send a request that failed again, within its deadline", .inherits = true,
                .may_be_off = true),
    VALUE_KEY("hedge", &value_hedge, struct route_config, hedge,
              "Send an idempotent request a second time after this long, as in `20ms` or `p95`",
              .fallback = "off", .inherits = true),
    VALUE_KEY("priority", VALUE_CHOICE("normal", "high", "low"), struct route_config, priority,
              "Which requests go first in an upstream's queue, and are shed last",
              .fallback = "normal", .inherits = true),
    SECTION_KEY("split", &sticky_schema, struct route_config, sticky,
                "Keep each client on one of the weighted upstreams of `proxy`"),
    SECTION_KEY("mirror", &mirror_schema, struct route_config, mirror,
                "Send a copy of each request to another upstream, and discard its response"),
    VALUE_KEY("access_log", &value_bool, struct route_config, access_log,
              "`off` keeps the route's requests out of the access log", .fallback = "on",
              .inherits = true),
    VALUE_KEY("server_timing", &value_bool, struct route_config, server_timing,
              "Add a `Server-Timing` header to responses; by default as at the top level",
              .inherits = true),
    {0},
};

const struct schema route_schema = {sizeof(struct route_config), route_keys, .check = check_route};

const struct schema route_defaults_schema = {sizeof(struct route_config), route_keys,
                                             .is_defaults = true};

const struct route_config route_config_unmatched = {.section.schema = &route_schema,
                                                    .name = "unmatched",
                                                    .action = ROUTE_UNMATCHED,
                                                    .max_body = UINT64_MAX,
                                                    .deadline_ns = NEVER,
                                                    .client_deadline = true,
                                                    .access_log = true,
                                                    .timeouts.idle_ns = 60 * SECOND,
                                                    .errors.details = true};

void route_inherit_for_unmatched(struct decoder *decoder, struct route_config *unmatched)
{
    const void *members[] = {&unmatched->errors, &unmatched->headers, &unmatched->server_timing,
                             &unmatched->access_log};
    for (size_t i = 0; i < COUNT_OF(members); i++)
        schema_inherit(decoder, &unmatched->section, members[i]);
    unmatched->headers.request = (struct header_rules){0};
}
