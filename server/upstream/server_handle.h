/* A counted reference that identifies one server of an upstream across reloads. It is for things
 * that outlive a configuration, and so cannot point at the server: a tunnel, or an upstream
 * connection that is bound to a client. Any worker may use it. */
#pragma once

#include "base/memory.h"

#include <stdatomic.h>

struct server_handle {
    atomic_size_t holders;
    atomic_long tunnels; /* that are open to the server */
};

static inline struct server_handle *server_handle_create(void)
{
    struct server_handle *handle = must(malloc(sizeof *handle));
    *handle = (struct server_handle){.holders = 1};
    return handle;
}

/* Returns `handle`, which then takes one more server_handle_release. */
static inline struct server_handle *server_handle_share(struct server_handle *handle)
{
    handle->holders++;
    return handle;
}

static inline void server_handle_release(struct server_handle *handle)
{
    if (--handle->holders == 0)
        free(handle);
}
