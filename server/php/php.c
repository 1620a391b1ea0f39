#include "server/php/php.h"

const struct handler *php_handler(struct route_builder *builder)
{
    (void)builder;
    return NULL;
}
