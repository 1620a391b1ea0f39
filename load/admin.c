#include "load/admin.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

struct load_admin *load_admin_open(const struct location *a, struct problem *b)
{
    return NULL;
}

int load_admin_serve(struct load_admin *a, struct lane *b)
{
    return 0;
}

void load_admin_close(struct load_admin *a)
{
}
