#include "server/files/files.h"

const struct handler *files_handler(struct route_builder *builder)
{
    (void)builder;
    return NULL;
}

const struct filter *files_first_filter(struct route_builder *builder)
{
    (void)builder;
    return NULL;
}
