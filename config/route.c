/* The keys of a route. */
#include "config/header.h"
#include "config/server_schema.h"

static VALUE_PARSER(parse_prefix)
{
    if (*source->text != '/')
        return value_refuse(source, "must start with a slash");
    for (const unsigned char *at = (const unsigned char *)source->text; *at; at++)
        if (*at <= ' ' || *at == '?' || *at == '#')
            return value_refuse(source, "can never match: a path has no space, ? or #");
    return value_text.parse(&value_text, source, into);
}

static const struct value_type value_prefix = {"text", sizeof(char *), .parse = parse_prefix};

static const struct key match_keys[] = {
    VALUE_KEY("host", &value_host, struct match_config, host, "The request's host, with no port"),
    VALUE_KEY("prefix", &value_prefix, struct match_config, prefix, "The start of its path"),
    VALUE_KEY("listener", &value_name, struct match_config, listener,
              "The listener that it came to"),
    {0},
};

static const struct schema match_schema = {sizeof(struct match_config), .keys = match_keys};

static void check_respond(struct decoder *decoder, void *settings)
{
    struct respond_config *respond = settings;
    unsigned status = (unsigned)respond->status;
    if (*respond->body && (status == 204 || status == 205 || status == 304))
        mistakes_add(decoder->mistakes, POSITION_OF(respond, body),
                     "body has no effect: a response with status %u has none", status);
}

static const struct key respond_keys[] = {
    VALUE_KEY("status", VALUE_COUNT(200, 599), struct respond_config, status, "From 200 to 599",
              .fallback = "200"),
    VALUE_KEY("body", &value_text, struct respond_config, body, "Sent as it is", .fallback = ""),
    SECTION_KEY("headers", &header_schema, struct respond_config, headers,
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
              "The longest silence on a WebSocket", .fallback = "1h"),
    {0},
};

static const struct schema timeouts_schema = {sizeof(struct route_timeouts), .keys = timeout_keys};

static void refuse_proxy_timeouts(struct decoder *decoder, const struct route_timeouts *timeouts)
{
    if (GIVEN(timeouts, connect_ns))
        mistakes_add(decoder->mistakes, POSITION_OF(timeouts, connect_ns),
                     "connect has no effect on a route without proxy");
    if (GIVEN(timeouts, response_ns))
        mistakes_add(decoder->mistakes, POSITION_OF(timeouts, response_ns),
                     "response has no effect on a route without proxy");
}

static void check_route(struct decoder *decoder, void *settings)
{
    struct route_config *route = settings;
    int actions = GIVEN(route, proxy) + GIVEN(route, respond) + GIVEN(route, origin);
    if (actions != 1) {
        mistakes_add(decoder->mistakes, route->section.position,
                     "a route %s one of proxy, respond and origin",
                     actions ? "takes only" : "needs");
    } else if (!GIVEN(route, proxy)) {
        route->action = GIVEN(route, respond) ? ROUTE_RESPOND : ROUTE_ORIGIN;
        refuse_proxy_timeouts(decoder, &route->timeouts);
    }
}

static const struct key route_keys[] = {
    VALUE_KEY("name", &value_name, struct route_config, name,
              "Its label in metrics; by default `route-1`, `route-2` and so on"),
    SECTION_KEY("match", &match_schema, struct route_config, match,
                "Conditions that must all hold; with none, every request matches"),
    VALUE_KEY("proxy", &value_name, struct route_config, proxy,
              "Forward the request to this upstream"),
    SECTION_KEY("respond", &respond_schema, struct route_config, respond,
                "Or answer with a fixed response"),
    SECTION_KEY("origin", &origin_schema, struct route_config, origin,
                "Or answer as `weft origin` does"),
    SECTION_KEY("headers", &route_headers_schema, struct route_config, headers,
                "Changes to the fields of requests and responses"),
    VALUE_KEY("deadline", &value_timeout, struct route_config, deadline_ns,
              "For the whole exchange; a client can only shorten it", .fallback = "none"),
    SECTION_KEY("timeouts", &timeouts_schema, struct route_config, timeouts,
                "For its steps; none cuts a transfer that keeps moving"),
    {0},
};

const struct schema route_schema = {sizeof(struct route_config), route_keys, .check = check_route};
