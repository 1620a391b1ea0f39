#include "config/route/route.h"

#include "config/yaml/schema.h"

static const struct key keys[] = {
    VALUE_KEY("upstream", &value_name, struct php_config, upstream, "One with `protocol: fastcgi`"),
    VALUE_KEY("root", &value_path, struct php_config, root,
              "The folder that holds the application"),
    {0},
};

const struct schema php_schema = {sizeof(struct php_config), keys, .shorthand = true};

void php_check_route(struct decoder *decoder, struct route_config *route)
{
    (void)decoder, (void)route;
}
