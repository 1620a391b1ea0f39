/* The client's side of HTTP/3. Only a build with WEFT_HTTP3 has these functions. */
#pragma once

#include "http/channel.h"
#include "http/client/shared_connection.h"

struct h3_call {
    struct shared_call shared;
    struct http_channel *channel;
    bool response_has_begun; /* for when the call has closed */
};

/* As shared_call_open, and opens a stream, for which it may have to wait too. */
MUST_CHECK int h3_call_open(struct h3_call *call, struct shared_connections *connections,
                            const struct http_endpoint *endpoint, struct arena *arena,
                            uint64_t until_ns, struct http_connect_report *report);

/* Resets the stream unless it has ended. Does not park. */
void h3_call_close(struct h3_call *call);

bool h3_call_is_first(const struct h3_call *call);
bool h3_call_response_has_begun(const struct h3_call *call);
