#include "config/route/route.h"

#include "config/yaml/schema.h"

static const struct key forward_keys[] = {
    VALUE_KEY("upstream", &value_name, struct forward_auth_config, upstream, "The service to ask"),
    {0},
};

static const struct schema forward_schema = {sizeof(struct forward_auth_config), forward_keys,
                                             .shorthand = true};

static const struct key keys[] = {
    SECTION_KEY("forward", &forward_schema, struct auth_config, forward, "Ask another service"),
    {0},
};

const struct schema auth_schema = {sizeof(struct auth_config), keys, .shorthand = true};

void auth_check_route(struct decoder *decoder, struct route_config *route)
{
    (void)decoder, (void)route;
}
