/* WebSockets and other upgrades. A tunnel begins when its request has ended, and so has no
 * deadline. Its two directions are the bodies of the exchange's channel, which now last until their
 * sender closes. It may outlive many configurations, so it holds none: its exchange has no binding,
 * route or upstream any more, but keeps their names. */
#pragma once

#include "http/client/client.h"
#include "server/request/exchange.h"
#include "server/upstream/server_handle.h"

/* Once, before the first request. */
void tunnel_open_gauge(void);

/* Carries a tunnel until it is over. Returning a failure ends it at once. */
typedef int tunnel_carrier(struct exchange *exchange);

/* Writes the 101, and leaves the rest to `carry`. */
MUST_CHECK int tunnel_accept(struct exchange *exchange, struct http_head *response,
                             tunnel_carrier *carry);

/* The same for the 101 of `server`, for which the tunnel counts while it is open. It takes the
 * call, which then is no longer open. */
MUST_CHECK int tunnel_relay(struct exchange *exchange, struct http_head *response,
                            struct http_call *call, struct server_handle *server);

/* For carriers: http_read_body, until nothing has moved either way for the route's tunnel timeout.
 */
MUST_CHECK ssize_t tunnel_read(struct exchange *exchange, struct http_channel *from,
                               struct slice *piece);

/* For a carrier that has written only whole WebSocket frames, after a failed read: if that is
 * because weft is going away, tells the client so. Parks, briefly. */
void tunnel_close_if_going_away(struct exchange *exchange);

/* For an exchange that has a `tunnel`. Parks until that is over. */
void tunnel_run(struct exchange *exchange);
