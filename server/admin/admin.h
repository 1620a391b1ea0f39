/* The admin port: its listener, its table of routes, and who may use them. */
#pragma once

#include "server/lifecycle/reloader.h"

struct admin {
    struct reloader *reloader;
    struct listener *listener; /* NULL if there is none */
    struct listener_binding binding;
    struct listener_config config;
    struct route route;
};

/* Makes `listener`, ready for listener_bind. */
void admin_init(struct admin *admin, const struct location *address, struct reloader *reloader);

/* What a route of the admin port is given. */
struct admin_call {
    struct exchange *exchange;
    struct reloader *reloader;
    struct slice name; /* what stood for the * in the route's path, decoded */
};

/* Whole responses. A text that has failed gives -ENOMEM. */
MUST_CHECK int admin_say(struct exchange *exchange, unsigned status, struct slice words);
MUST_CHECK int admin_send_json(struct exchange *exchange, const struct text *json);
