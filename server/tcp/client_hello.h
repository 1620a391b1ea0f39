/* Finds the server name in the ClientHello of a TLS connection that weft does not end. */
#pragma once

#include "config/value/url.h"
#include "net/stream.h"

/* With its records' headers. A ClientHello with a post-quantum key share has about 2 KiB. */
enum { CLIENT_HELLO_LIMIT = 64 << 10 };

/* Parks until the whole ClientHello is there, and consumes nothing. `*name` is a part of `storage`.
 * It is empty if the input names no server, is not TLS, ends early or is over the limit. Returns 0,
 * -ENOMEM, or the failure of a fill. */
MUST_CHECK int client_hello_read_name(struct stream *stream, uint64_t until_ns,
                                      char storage[static HOST_SIZE], struct slice *name);

/* A server name in lower case and with no trailing dot, in `storage`. Empty if it is too long, or
 * has a byte that is not visible ASCII. */
struct slice server_name_normalise(struct slice name, char storage[static HOST_SIZE]);
