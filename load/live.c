#include "load/live.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

struct live *live_create(const struct workload *a)
{
    return NULL;
}

uint64_t live_period(const struct live *a)
{
    return NEVER;
}

void live_show(struct live *a, const struct live_frame *b)
{
}

void live_erase(struct live *a)
{
}

void live_destroy(struct live *a)
{
}
