#include "config/route/route.h"

#include "config/yaml/schema.h"

static const struct key keys[] = {
    VALUE_KEY("", &value_bool, struct cors_config, enabled, "`true` may stand for the map"),
    {0},
};

const struct schema cors_schema = {sizeof(struct cors_config), keys, .shorthand = true};

void cors_check_route(struct decoder *decoder, struct route_config *route)
{
    (void)decoder, (void)route;
}
