#include "server/auth/filters.h"

const struct filter *basic_auth_filter(struct route_builder *builder)
{
    (void)builder;
    return NULL;
}
