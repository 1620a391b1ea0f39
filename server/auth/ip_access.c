#include "server/auth/filters.h"

const struct filter *ip_access_filter(struct route_builder *builder)
{
    (void)builder;
    return NULL;
}
