#include "config/route/route.h"

#include "config/yaml/schema.h"

static const struct key keys[] = {
    VALUE_KEY("root", &value_path, struct files_config, root, "The folder that holds the files"),
    {0},
};

const struct schema files_schema = {sizeof(struct files_config), keys, .shorthand = true};

void files_check_route(struct decoder *decoder, struct route_config *route)
{
    (void)decoder, (void)route;
}
