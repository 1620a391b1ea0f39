#include "server/filter/filters.h"

const struct filter *cors_filter(struct route_builder *builder)
{
    (void)builder;
    return NULL;
}
