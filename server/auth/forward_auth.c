#include "server/auth/filters.h"

const struct filter *forward_auth_filter(struct route_builder *builder)
{
    (void)builder;
    return NULL;
}
