/* What the choice of a server takes into account about one request. */
#pragma once

#include <stdbool.h>

enum { AVOIDED_LIMIT = 16 };

struct balance_context {
    const struct exchange *exchange;
    unsigned avoided_count; /* may be more than are remembered */
    /* Servers that have had their chance. They are only compared, as they may be gone. */
    const struct upstream_server *avoided[AVOIDED_LIMIT];
};

static inline void balance_context_init(struct balance_context *context,
                                        const struct exchange *exchange)
{
    context->exchange = exchange;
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
