#include "load/html.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

void html_write(struct text *a, const json_t *b)
{
}
