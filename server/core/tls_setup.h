/* From TLS settings to contexts. Both calls read files, and need no runtime. They return NULL where
 * there is no TLS, or after adding to `diagnostics`. */
#pragma once

#include "config/server/server.h"
#include "tls/context.h"

struct tls_context *tls_setup_listener(const struct listener_config *listener,
                                       struct diagnostics *diagnostics);
struct tls_context *tls_setup_upstream(const struct upstream_config *upstream,
                                       struct diagnostics *diagnostics);
