/* The admin port: its listener, its table of routes, and who may use them. */
#pragma once

#include "server/lifecycle/reloader.h"
#include "server/request/handler.h"

struct admin {
    struct reloader *reloader;
    struct listener *listener; /* NULL if there is none */
    struct listener_binding binding;
    struct listener_config config;
    struct site site;
    struct route route;
    struct handler handler;
};

/* Makes `listener`, ready for listener_bind. */
void admin_init(struct admin *admin, const struct location *address, struct reloader *reloader);
