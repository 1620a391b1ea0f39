#include "load/hlog.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

void hlog_write(struct text *a, const struct result *b)
{
}
