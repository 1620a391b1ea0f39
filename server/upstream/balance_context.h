/* What the choice of a server takes into account about one request. */
#pragma once

#include <stdbool.h>

enum { PICK_MEMORY = 16 };

struct pick {
    const struct exchange *exchange;
    unsigned avoided_count; /* may be more than are remembered */
    /* Servers that have had their chance. They are only compared, as they may be gone. */
    const struct upstream_server *avoided[PICK_MEMORY];
};

static inline void pick_init(struct pick *pick, const struct exchange *exchange)
{
    pick->exchange = exchange;
    pick->avoided_count = 0;
}

static inline bool pick_avoids(const struct pick *pick, const struct upstream_server *server)
{
    for (unsigned i = 0; i < pick->avoided_count && i < PICK_MEMORY; i++)
        if (pick->avoided[i] == server)
            return true;
    return false;
}

static inline void pick_avoid(struct pick *pick, const struct upstream_server *server)
{
    if (!pick_avoids(pick, server))
        pick->avoided[pick->avoided_count++ % PICK_MEMORY] = server;
}
