#include "server/compress/compress.h"

const struct filter *compress_filter(struct route_builder *builder)
{
    (void)builder;
    return NULL;
}
