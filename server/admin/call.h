/* What a route of the admin port is given, and how it answers. */
#pragma once

#include "server/lifecycle/reloader.h"
#include "server/request/exchange.h"

struct admin_call {
    struct exchange *exchange;
    struct reloader *reloader;
    struct slice name; /* what stood for the * in the route's path, decoded */
};

/* Whole responses. A text that has failed gives -ENOMEM. */
MUST_CHECK int admin_say(struct exchange *exchange, unsigned status, struct slice words);
MUST_CHECK int admin_send_json(struct exchange *exchange, const struct text *json);
