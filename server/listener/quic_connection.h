/* A client's HTTP/3 connection: a strand that is pinned to the worker of its UDP socket, and
 * hibernates while it is idle. */
#pragma once

#include "quic/endpoint.h"

struct listener_binding;

/* Serves the client under the listener's supervisor, as a member of `connections`, a list that only
 * this worker touches. `closing_ns` is as for quic_connections_drain, or NEVER. Does not park. */
void quic_connection_start(const struct listener_binding *binding, const struct quic_offer *offer,
                           struct list *connections, uint64_t closing_ns);

/* Sends each a GOAWAY. Requests and handshakes that come after `closing_ns` are refused. */
void quic_connections_drain(const struct list *connections, uint64_t closing_ns);

/* Closes each, and so cancels its requests. */
void quic_connections_abort(const struct list *connections);
