/* The admin port: /metrics, /healthz and /readyz. */
#pragma once

#include "server/listener.h"
#include "server/route.h"

struct admin {
    struct listener listener;
    struct listener_config config;
    struct route route;
};

/* Makes `listener` ready for listener_bind. */
void admin_init(struct admin *admin, const struct location *address);
