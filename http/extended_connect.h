/* WebSockets and other upgrades on a stream of HTTP/2 or HTTP/3 (RFC 8441, RFC 9220).
 *
 * This channel stands in front of a server's stream, and makes it look as an upgrade does in
 * HTTP/1.1, so that routes, filters and handlers know only one form. The CONNECT is read as a GET
 * that has no body and offers the `:protocol`, with a Sec-WebSocket-Key of weft's own. A 101 is
 * written as a 200, and only then does the stream's data become readable. */
#pragma once

#include "http/channel.h"

struct extended_connect {
    struct http_channel channel;
    struct http_channel *stream;
    struct slice key; /* empty unless the protocol is WebSocket */
};

/* For a stream whose head is yet to be read, and has a `:protocol` in its `protocols`. */
void extended_connect_init(struct extended_connect *connect, struct http_channel *stream);

/* NULL if the channel is of another kind. */
struct extended_connect *extended_connect_of(struct http_channel *channel);

/* Whether a final response may be written. The client takes any 2xx for an open tunnel, and never
 * sees the key. So this gives -ENOTSUP for a 2xx, and -ERROR_MALFORMED for a 101 with the wrong
 * Sec-WebSocket-Accept. It may also give -ENOMEM. */
MUST_CHECK int extended_connect_check(const struct extended_connect *connect,
                                      const struct http_head *response);
