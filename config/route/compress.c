#include "config/route/route.h"

#include "config/yaml/schema.h"

static const struct key keys[] = {
    VALUE_KEY("", &value_bool, struct compress_config, enabled, "`true` may stand for the map"),
    {0},
};

const struct schema compress_schema = {sizeof(struct compress_config), keys, .shorthand = true};

void compress_check_route(struct decoder *decoder, struct route_config *route)
{
    (void)decoder, (void)route;
}
