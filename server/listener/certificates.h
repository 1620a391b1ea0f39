/* The TLS context of one listener, as a component. */
#pragma once

#include "config/server/server.h"
#include "server/core/component.h"
#include "server/core/tls_setup.h"

struct certificates {
    struct component component;
    struct tls_context *context;
};

/* Both read files, and need no runtime. The result is a component also after an error. */
uint64_t certificates_digest(const struct listener_config *listener, struct slot_list slots);
struct certificates *certificates_prepare(const struct listener_config *listener,
                                          struct slot_list slots, struct diagnostics *diagnostics);
