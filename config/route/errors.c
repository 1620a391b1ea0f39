#include "config/route/route.h"

#include "config/yaml/schema.h"

static const struct key keys[] = {
    VALUE_KEY("details", &value_bool, struct errors_config, details,
              "Name the cause in the body and in `Proxy-Status`", .fallback = "true"),
    {0},
};

const struct schema errors_schema = {sizeof(struct errors_config), keys, .shorthand = true};

void errors_check_route(struct decoder *decoder, struct route_config *route)
{
    (void)decoder, (void)route;
}
