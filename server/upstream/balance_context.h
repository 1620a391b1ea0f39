/* What the choice of a server takes into account about one request. */
#pragma once

#include "base/slice.h"

#include <stdbool.h>

enum { AVOIDED_LIMIT = 16 };

struct balance_context {
    struct slice hash_key;  /* empty for none; the caller keeps its bytes */
    unsigned avoided_count; /* may be more than are remembered */
    /* Servers that the request has already tried. They are only compared, as they may be gone. */
    const struct upstream_server *avoided[AVOIDED_LIMIT];
};

static inline void balance_context_init(struct balance_context *context, struct slice hash_key)
{
    context->hash_key = hash_key;
    context->avoided_count = 0;
}

static inline bool balance_context_avoids(const struct balance_context *context,
                                          const struct upstream_server *server)
{
    for (unsigned i = 0; i < context->avoided_count && i < AVOIDED_LIMIT; i++)
        if (context->avoided[i] == server)
            return true;
    return false;
}

static inline void balance_context_avoid(struct balance_context *context,
                                         const struct upstream_server *server)
{
    if (!balance_context_avoids(context, server))
        context->avoided[context->avoided_count++ % AVOIDED_LIMIT] = server;
}
