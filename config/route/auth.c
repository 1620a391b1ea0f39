#include "config/route/route.h"

#include "config/common/header.h"
#include "config/yaml/schema.h"

static const struct key basic_keys[] = {
    VALUE_KEY("file", &value_path, struct basic_auth_config, file,
              "Names and password hashes, as `htpasswd` writes them", .required = true),
    VALUE_KEY("realm", &value_header_value, struct basic_auth_config, realm,
              "The name under which browsers keep the password", .fallback = "Restricted"),
    {0},
};

static const struct schema basic_schema = {sizeof(struct basic_auth_config), basic_keys,
                                           .shorthand = true};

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
    {0},
};

const struct schema auth_schema = {sizeof(struct auth_config), keys, .shorthand = true};

/* An empty map must not leave open a route that was meant to be closed. */
void auth_check_route(struct decoder *decoder, struct route_config *route)
{
    const struct auth_config *auth = &route->auth;
    if (GIVEN(route, auth) && !auth->section.faulty && !auth->is_off && !GIVEN(auth, basic))
        diagnostics_error(decoder->diagnostics, POSITION_OF(route, auth),
                          "auth needs basic, jwt or forward; for none, write auth: off");
}
