/* Who a request is from: its connection's peer, or the client that a trusted proxy names. Nothing
 * here parks. */
#pragma once

#include "http/message.h"
#include "server/request/site.h"

/* The text is in the exchange's arena. */
struct forwarding {
    struct ip_port client;    /* the port is 0 where a trusted proxy has named the client */
    bool is_unknown;          /* `client` is only a proxy, which has not said whom it serves */
    bool secure;              /* the client used https */
    struct slice client_text; /* the address alone, or "unix" */
    struct slice request_id;  /* if none came, empty until one is needed */
};

/* Whether routes see a field of that name only if a trusted proxy has sent it. */
bool forwarding_needs_trust(struct slice name);

/* Before routing: finds the client, and leaves in the original request only what can be believed.
 * These return 0 or -ENOMEM. */
MUST_CHECK int forwarding_begin(struct exchange *exchange, const struct site *site);

/* In place of that, for a request that could not be read. */
MUST_CHECK int forwarding_take_peer(struct exchange *exchange);
