/* The client's side of HTTP/2: connections that the calls of one worker share. Each is a strand of
 * its own, so no request's deadline or cancellation touches it. */
#pragma once

#include "http/client/endpoint.h"
#include "http/h2/h2.h"

/* One worker's connections to one endpoint. Zeroes are none. */
struct h2_clients {
    struct list usable;
};

struct h2_call {
    struct h2_client *client;
    bool reused; /* it did not have to wait for the connection */
    struct h2_stream stream;
};

/* Opens a stream on a connection that has room, making one if need be; may park. The caller's
 * strand is pinned until h2_call_close. `report` is filled in for the call that made a connection.
 */
MUST_CHECK int h2_call_open(struct h2_call *call, struct h2_clients *clients,
                            const struct http_endpoint *endpoint, struct arena *arena,
                            uint64_t until_ns, struct http_connect_report *report);

/* Resets the stream unless it has ended. Does not park. */
void h2_call_close(struct h2_call *call);

/* No new call will use this call's connection, which closes after its last. */
void h2_call_retire_connection(struct h2_call *call);

/* Closes the connections that have had no call for longer. Does not park. */
void h2_clients_expire(struct h2_clients *clients, uint64_t idle_ns);
