#include "server/auth/filters.h"

const struct filter *jwt_filter(struct route_builder *builder)
{
    (void)builder;
    return NULL;
}
