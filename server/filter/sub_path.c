#include "server/filter/filters.h"

const struct filter *sub_path_filter(struct route_builder *builder)
{
    (void)builder;
    return NULL;
}
