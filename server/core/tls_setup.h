/* From TLS settings to contexts. Both calls read files, and need no runtime. They return NULL where
 * there is no TLS, or after adding to `diagnostics`. */
#pragma once

#include "config/server/server.h"
#include "tls/context.h"

/* Those of a listener's automatic certificates. */
struct slot_list {
    struct tls_slot **items;
    size_t count;
};

struct tls_context *tls_setup_listener(const struct listener_config *listener,
                                       struct slot_list slots, struct diagnostics *diagnostics);
struct tls_context *tls_setup_upstream(const struct upstream_config *upstream,
                                       struct diagnostics *diagnostics);
