#include "load/criterion.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

const struct criterion *criterion_compile(const char *a, const struct criterion_names *b,
                                          struct arena *c, struct problem *d)
{
    return NULL;
}

bool criterion_trips(const struct criterion *a, const struct phase_result *b, size_t c,
                     struct problem *d)
{
    return false;
}

bool thresholds_judge(const struct criterion *const *a, size_t b, const struct phase_result *c,
                      size_t d, struct result *e)
{
    return true;
}
