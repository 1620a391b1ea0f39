/* WebSockets and other upgrades. A tunnel begins when its request has ended, and so has no
 * deadline. Its two directions are the bodies of the exchange's channel, which now last until their
 * sender closes. It may outlive many configurations, so it holds none: its exchange has no route
 * any more, and keeps only the names in its outcome. */
#pragma once

#include "server/request/exchange.h"

/* The handler supplies the storage, in the exchange's arena, and fills in `carry`. */
struct tunnel {
    /* Carries the tunnel until it is over. It is called exactly once after tunnel_accept. */
    void (*carry)(struct tunnel *tunnel, struct exchange *exchange);
    uint64_t timeout_ns;
    bool is_websocket;
};

/* Once, before the first request. */
void tunnel_open_gauge(void);

/* For a handler: writes the 101. The tunnel is carried once the handler has returned. */
MUST_CHECK int tunnel_accept(struct exchange *exchange, struct http_head *response,
                             struct tunnel *tunnel);

/* For the listener, if the exchange has a `tunnel`. Parks until that is over. */
void tunnel_run(struct exchange *exchange);

/* The rest is for `carry`. This copies between the client and `other`, until both have ended or one
 * has failed. */
void tunnel_relay(struct exchange *exchange, struct http_channel *other);

/* http_read_body, until nothing has moved either way for the route's tunnel timeout. */
MUST_CHECK ssize_t tunnel_read(struct exchange *exchange, struct http_channel *from,
                               struct slice *piece);

/* After a failed read, when only whole WebSocket frames have been written: if weft is going away,
 * tells the client so. Parks, briefly. */
void tunnel_close_if_going_away(struct exchange *exchange);
