#include "load/script.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

void stanza_end(struct stanza *a)
{
}

bool script_holds(const struct script *a, enum script_condition b, const struct stanza *c)
{
    return false;
}

int script_render(const struct script *a, const struct stanza *b, struct arena *c,
                  struct request *d, const char **e)
{
    return -ENODATA;
}

bool script_needs_body(const struct script *a)
{
    return false;
}

enum inspection script_inspect(const struct script *a, struct stanza *b, const struct http_head *c,
                               struct slice d, const char **e)
{
    return 0;
}
