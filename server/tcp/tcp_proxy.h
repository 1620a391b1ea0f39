/* Serves a connection to a TCP listener. To logs and the admin port, the connection is an exchange
 * with no channel and no route, whose request has only an authority: the server name. */
#pragma once

#include "server/request/exchange.h"

/* Starts the exchange, of which the caller has set `arena`. If the listener `routes_by_name` and
 * does not end TLS, this parks until the ClientHello has come or `until_ns`. A failure is noted in
 * the exchange. */
void tcp_proxy_begin(struct exchange *exchange, struct stream *client, bool routes_by_name,
                     uint64_t until_ns);

/* Once the exchange has its `client`. Parks until the connection is over, and returns how the
 * caller is to close it. It holds `site` only until it has a server. */
enum stream_ending tcp_proxy_run(struct exchange *exchange, struct stream *client,
                                 const struct site *site);

/* Writes the line of the access log. `site` and the exchange's `client` are those of the current
 * generation. Does not park. */
void tcp_proxy_log(struct exchange *exchange, const struct site *site);
