#include "config/route/route.h"

#include "base/clock.h"
#include "config/common/header.h"
#include "config/yaml/schema.h"

#include <strings.h>

static const struct key basic_keys[] = {
    VALUE_KEY("file", &value_path, struct basic_auth_config, file,
              "Names and password hashes, as `htpasswd` writes them", .required = true),
    VALUE_KEY("realm", &value_header_value, struct basic_auth_config, realm,
              "The name under which browsers keep the password", .fallback = "Restricted"),
    {0},
};

static const struct schema basic_schema = {sizeof(struct basic_auth_config), basic_keys,
                                           .shorthand = true};

static VALUE_PARSER(parse_key_source)
{
    struct key_source *keys = into;
    keys->is_url = strstr(source->text, "://");
    if (!keys->is_url)
        return value_path.parse(&value_path, source, &keys->text);
    keys->text = source->text;
    return value_url.parse(&value_url, source, &keys->url);
}

static const struct value_type value_key_source = {"path or URL", sizeof(struct key_source),
                                                   .parse = parse_key_source};

static bool is_loopback(const struct location *location)
{
    return location->kind == HOST_LOCALHOST || strcmp(location->host, "::1") == 0 ||
           (location->kind == HOST_IPV4 && strncmp(location->host, "127.", 4) == 0);
}

static void check_jwt(struct decoder *decoder, void *settings)
{
    const struct jwt_config *jwt = settings;
    struct diagnostics *diagnostics = decoder->diagnostics;
    if (jwt->section.faulty)
        return;
    bool uses_tls = jwt->keys.is_url && jwt->keys.url.scheme == URL_HTTPS;
    if (GIVEN(jwt, audiences) && jwt->audiences.count == 0)
        diagnostics_error(diagnostics, POSITION_OF(jwt, audiences), "audience cannot be empty");
    if (GIVEN(jwt, ca) && !uses_tls)
        diagnostics_error(diagnostics, POSITION_OF(jwt, ca),
                          "ca has no effect unless keys is an https:// URL");
    if (GIVEN(jwt, refresh_ns) && !jwt->keys.is_url)
        diagnostics_error(diagnostics, POSITION_OF(jwt, refresh_ns),
                          "refresh has no effect on a file, which is read when it changes");
    else if (jwt->refresh_ns < 100 * MILLISECOND)
        diagnostics_error(diagnostics, POSITION_OF(jwt, refresh_ns),
                          "refresh must be at least 100ms");
    if (jwt->keys.is_url && !uses_tls && !is_loopback(&jwt->keys.url.location))
        diagnostics_warning(diagnostics, POSITION_OF(jwt, keys),
                            "whoever can change the keys on their way over http:// can sign in");
}

static const struct key jwt_keys[] = {
    VALUE_KEY("keys", &value_key_source, struct jwt_config, keys,
              "The issuer's public keys: a JWKS or PEM file, or the URL of a JWKS",
              .required = true),
    VALUE_KEY("issuer", &value_name, struct jwt_config, issuer,
              "What `iss` must be; by default anything"),
    VALUE_KEY("audience", &value_name, struct jwt_config, audiences,
              "`aud` must have one of these; by default anything", .shape = KEY_LIST),
    VALUE_KEY("leeway", &value_duration, struct jwt_config, leeway_ns,
              "How far the issuer's clock may be off, for `exp` and `nbf`", .fallback = "5s"),
    VALUE_KEY("refresh", &value_duration, struct jwt_config, refresh_ns,
              "From one fetch of the URL to the next", .fallback = "5m"),
    VALUE_KEY("ca", &value_path, struct jwt_config, ca,
              "The authorities to trust for the URL; by default the system's"),
    {0},
};

static const struct schema jwt_schema = {sizeof(struct jwt_config), jwt_keys, .shorthand = true,
                                         .check = check_jwt};

static const struct key on_401_keys[] = {
    VALUE_KEY("redirect", &value_url_template, struct on_401_config, redirect,
              "Where the client can sign in", .required = true),
    {0},
};

static const struct schema on_401_schema = {sizeof(struct on_401_config), .keys = on_401_keys};

static void check_forward(struct decoder *decoder, void *settings)
{
    const struct forward_auth_config *forward = settings;
    for (size_t i = 0; !forward->section.faulty && i < forward->copy.count; i++)
        if (strcasecmp(forward->copy.items[i], "Host") == 0)
            diagnostics_error(decoder->diagnostics, POSITION_OF(forward, copy),
                              "Host cannot be copied");
}

static const struct key forward_keys[] = {
    VALUE_KEY("upstream", &value_name, struct forward_auth_config, upstream, "The service to ask",
              .required = true),
    VALUE_KEY("path", &value_target, struct forward_auth_config, path, "What to GET",
              .fallback = "/"),
    VALUE_KEY("host", &value_authority, struct forward_auth_config, host,
              "The Host to send; by default the client's"),
    VALUE_KEY("copy", &value_header_name, struct forward_auth_config, copy,
              "Headers of a 2xx answer that replace the client's", .shape = KEY_LIST),
    SECTION_KEY("on_401", &on_401_schema, struct forward_auth_config, on_401,
                "Send a 302 in place of the service's 401"),
    VALUE_KEY("timeout", &value_timeout, struct forward_auth_config, timeout_ns,
              "For the service's whole answer", .fallback = "10s"),
    {0},
};

static const struct schema forward_schema = {sizeof(struct forward_auth_config), forward_keys,
                                             .shorthand = true, .check = check_forward};

static VALUE_PARSER(parse_off)
{
    bool is_on;
    if (value_bool.parse(&value_bool, source, &is_on) < 0 || is_on)
        return value_refuse(source, "is neither off nor a map such as {basic: FILE}");
    *(bool *)into = true;
    return 0;
}

static const struct value_type value_off = {"`off`", sizeof(bool), .parse = parse_off};

static const struct key keys[] = {
    VALUE_KEY("", &value_off, struct auth_config, is_off,
              "`off` may stand for the map, to undo `defaults`"),
    SECTION_KEY("basic", &basic_schema, struct auth_config, basic, "Ask for a name and a password"),
    SECTION_KEY("jwt", &jwt_schema, struct auth_config, jwt,
                "Ask for a signed bearer token; beside `basic`, either will do"),
    SECTION_KEY("forward", &forward_schema, struct auth_config, forward,
                "Ask another service; beside `basic` or `jwt`, it must agree too"),
    {0},
};

/* An empty map must not leave open a route that was meant to be closed. */
static void check_auth(struct decoder *decoder, void *settings)
{
    const struct auth_config *auth = settings;
    if (!auth->section.faulty && !auth->is_off && !GIVEN(auth, basic) && !GIVEN(auth, jwt) &&
        !GIVEN(auth, forward))
        diagnostics_error(decoder->diagnostics, auth->section.position,
                          "auth needs basic, jwt or forward; for none, write auth: off");
}

const struct schema auth_schema = {sizeof(struct auth_config), keys, .shorthand = true,
                                   .check = check_auth};

/* As when `defaults` has `auth`, and the first route is `redirect: https`. */
static void warn_of_password_in_the_clear(struct decoder *decoder, const struct route_config *route)
{
    if (route->auth.basic.file && route->action == ROUTE_REDIRECT &&
        route->redirect.url.scheme == SCHEME_HTTPS && route->match.scheme == SCHEME_HTTP)
        diagnostics_warning(decoder->diagnostics, route->section.position,
                            "this route asks for a password over http before it redirects to "
                            "https; write auth: off");
}

void auth_check_route(struct decoder *decoder, struct route_config *route)
{
    if (route->match.section.faulty)
        return;
    warn_of_password_in_the_clear(decoder, route);
    const struct on_401_config *on_401 = &route->auth.forward.on_401;
    struct position position = POSITION_OF(on_401, redirect);
    const struct regex *regex = route->match.regex;
    text_template_check_groups(&on_401->redirect.authority, regex, position, decoder->diagnostics);
    text_template_check_groups(&on_401->redirect.target, regex, position, decoder->diagnostics);
}
