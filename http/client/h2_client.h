/* The client's side of HTTP/2. */
#pragma once

#include "http/client/shared_connection.h"
#include "http/h2/h2.h"

struct h2_call {
    struct shared_call shared;
    struct h2_stream stream;
};

/* As shared_call_open, and opens a stream. */
MUST_CHECK int h2_call_open(struct h2_call *call, struct shared_connections *connections,
                            const struct http_endpoint *endpoint, struct arena *arena,
                            uint64_t until_ns, struct http_connect_report *report);

/* Resets the stream unless it has ended. Does not park. */
void h2_call_close(struct h2_call *call);
