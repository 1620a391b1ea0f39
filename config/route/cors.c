#include "config/route/route.h"

#include "base/memory.h"
#include "base/strings/token.h"
#include "config/yaml/schema.h"

static bool consists_of(struct slice text, const char *others)
{
    for (size_t i = 0; i < text.size; i++) {
        char letter = text.data[i];
        if (!(letter >= 'a' && letter <= 'z') && !(letter >= '0' && letter <= '9') &&
            !strchr(others, letter))
            return false;
    }
    return text.size > 0;
}

static struct slice without_suffix(struct slice text, struct slice suffix)
{
    if (text.size >= suffix.size &&
        slice_equals(slice_after(text, text.size - suffix.size), suffix))
        text.size -= suffix.size;
    return text;
}

/* A browser writes an origin in lower case, with no slash and without the scheme's own port. */
static struct slice normal_origin(const struct value_source *source)
{
    char *text = must(arena_string(source->arena, slice_of(source->text)));
    for (char *at = text; *at; at++)
        *at = ascii_lower(*at);
    struct slice origin = slice_chop(slice_of(text), '/');
    if (slice_starts_with(origin, SLICE("https:")))
        return without_suffix(origin, SLICE(":443"));
    return slice_starts_with(origin, SLICE("http:")) ? without_suffix(origin, SLICE(":80"))
                                                     : origin;
}

/* Any scheme will do, since apps and extensions have their own. */
static VALUE_PARSER(parse_origin)
{
    struct origin_pattern *pattern = into;
    struct slice origin = normal_origin(source);
    *pattern = (struct origin_pattern){.start = origin};
    if (slice_equals(origin, SLICE("*")) || slice_equals(origin, SLICE("null")))
        return 0;
    struct slice rest = origin, scheme = slice_split(&rest, ':'), host = slice_after(rest, 2);
    if (slice_starts_with(host, SLICE("*."))) {
        *pattern = (struct origin_pattern){slice_first(origin, origin.size - host.size),
                                           slice_after(host, 1)};
        host = slice_after(host, 2);
    }
    if (!consists_of(scheme, "+-.") || !slice_starts_with(rest, SLICE("//")) ||
        !consists_of(host, "-._:[]") || host.data[0] == ':')
        return value_refuse(source, "is not an origin such as https://shop.example or "
                                    "https://*.shop.example, with no path");
    return 0;
}

static VALUE_PARSER(parse_token)
{
    if (!is_token(slice_of(source->text)))
        return value_refuse(source, "is not a single name; write several as a list: [A, B]");
    return value_text.parse(&value_text, source, into);
}

/* Methods are case-sensitive, and nobody means `put`. */
static VALUE_PARSER(parse_method)
{
    if (strpbrk(source->text, "abcdefghijklmnopqrstuvwxyz"))
        return value_refuse(source, "is not a method in capitals, such as PUT");
    return parse_token(type, source, into);
}

static const struct value_type value_origin = {"origin or `*`", sizeof(struct origin_pattern),
                                               .parse = parse_origin};
static const struct value_type value_method = {"method or `*`", sizeof(char *),
                                               .parse = parse_method};
static const struct value_type value_header = {"header name or `*`", sizeof(char *),
                                               .parse = parse_token};

static bool lists_origin(const struct cors_config *cors, struct slice origin)
{
    for (size_t i = 0; i < cors->origins.count; i++)
        if (slice_equals(cors->origins.items[i].start, origin))
            return true;
    return false;
}

static void check_credentials(struct decoder *decoder, const struct cors_config *cors)
{
    if (cors->allows_any_origin || lists_origin(cors, SLICE("null")))
        diagnostics_error(decoder->diagnostics, POSITION_OF(cors, credentials),
                          "credentials with the origin %s would let every site act as the user; "
                          "list the origins",
                          cors->allows_any_origin ? "*" : "null");
    for (size_t i = 0; i < cors->expose_headers.count; i++)
        if (strcmp(cors->expose_headers.items[i], "*") == 0)
            diagnostics_error(decoder->diagnostics, POSITION_OF(cors, expose_headers),
                              "browsers ignore * in expose_headers with credentials; "
                              "list the headers");
}

static void check_cors(struct decoder *decoder, void *settings)
{
    static const char *usual_methods[] = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"};
    static const char *any[] = {"*"};
    struct cors_config *cors = settings;
    if (cors->section.faulty)
        return;
    bool is_map = !GIVEN(cors, enabled);
    cors->enabled |= is_map;
    cors->allows_any_origin = !is_map || lists_origin(cors, SLICE("*"));
    if (!GIVEN(cors, methods))
        cors->methods = (cors_names){usual_methods, COUNT_OF(usual_methods)};
    if (!GIVEN(cors, headers))
        cors->headers = (cors_names){any, COUNT_OF(any)};
    if (is_map && cors->origins.count == 0)
        diagnostics_error(decoder->diagnostics, POSITION_OF(cors, origins),
                          "cors needs origins; to allow all, write origins: \"*\"");
    if (cors->credentials)
        check_credentials(decoder, cors);
}

static const struct key keys[] = {
    VALUE_KEY("", &value_bool, struct cors_config, enabled,
              "`true` allows every origin, without credentials; `false` turns CORS off"),
    VALUE_KEY("origins", &value_origin, struct cors_config, origins,
              "Whose scripts may read responses, as in `https://shop.example` or "
              "`https://*.shop.example`",
              .shape = KEY_LIST),
    VALUE_KEY("credentials", &value_bool, struct cors_config, credentials,
              "Also when the request has the user's cookies or password", .fallback = "false"),
    VALUE_KEY("methods", &value_method, struct cors_config, methods,
              "That a preflight allows; by default GET, HEAD, POST, PUT, PATCH and DELETE",
              .shape = KEY_LIST),
    VALUE_KEY("headers", &value_header, struct cors_config, headers,
              "That a script may send; by default any", .shape = KEY_LIST),
    VALUE_KEY("expose_headers", &value_header, struct cors_config, expose_headers,
              "That a script may read, beyond those that browsers always show", .shape = KEY_LIST),
    VALUE_KEY("max_age", &value_duration, struct cors_config, max_age_ns,
              "How long a browser may remember the answer to a preflight", .fallback = "10m"),
    {0},
};

const struct schema cors_schema = {sizeof(struct cors_config), keys, .shorthand = true,
                                   .check = check_cors};

void cors_check_route(struct decoder *decoder, struct route_config *route)
{
    bool takes_preflights = route->match.methods.count == 0 || route->match.section.faulty;
    for (size_t i = 0; i < route->match.methods.count && !takes_preflights; i++)
        takes_preflights = strcmp(route->match.methods.items[i], "OPTIONS") == 0;
    if (route->cors.enabled && !takes_preflights)
        diagnostics_warning(decoder->diagnostics, POSITION_OF(&route->match, methods),
                            "cors answers no preflight unless the route also matches OPTIONS");
}
