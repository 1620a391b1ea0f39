#include "server/request/error_pages.h"

const struct error_pages *error_pages_build(struct route_builder *builder)
{
    (void)builder;
    return NULL;
}
