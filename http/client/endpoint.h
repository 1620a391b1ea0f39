/* A server to make requests to, and making a connection to it. */
#pragma once

#include "http/message.h"
#include "net/socket.h"
#include "tls/context.h"

#include <stdatomic.h>

/* Gives each new connection the next of an endpoint's addresses. Any worker may use it. */
struct address_rotation {
    atomic_uint turn;
    _Atomic uint64_t avoid_until_ns[ADDRESS_LIST_LIMIT]; /* after a failure to connect */

    /* Local addresses to connect from, or none. Each of the endpoint's addresses takes those of its
     * family by a turn of its own, so that every pair is used. */
    ARRAY_OF(const struct address) sources;
    atomic_uint source_turns[ADDRESS_LIST_LIMIT];
};

/* What it points to must outlive every pool and connection that is made from it. */
struct http_endpoint {
    struct address_list addresses;     /* tried in order */
    struct address_rotation *rotation; /* which of them comes first; NULL for the first */
    struct tls_context *tls;           /* NULL for cleartext */
    const char *server_name;           /* for TLS */
    enum http_version version;         /* never HTTP_1_0 */

    /* Multiplexed connections are shared, so each is a strand of its own under this supervisor,
     * which must have ended before a pool is destroyed. */
    struct supervisor *supervisor;
    unsigned max_streams; /* on one connection; 0 for as many as the server allows */
};

/* The caller supplies the storage, and closes `stream` when it is done. */
struct http_connection {
    struct stream *stream;
    struct socket socket;
};

struct http_connect_report {
    uint64_t connect_ns, handshake_ns;
    const char *cause; /* a static string that says more about a failure, or NULL */
};

struct http_connect_options {
    uint64_t until_ns; /* for TCP and TLS together */
    enum http_version version;
    struct slice proxy_header; /* for the PROXY protocol: sent first, before TLS */
    bool skips_alpn;           /* for a connection that carries no HTTP */
};

/* Parks. On failure there is nothing to close. */
MUST_CHECK int http_connect(struct http_connection *connection,
                            const struct http_endpoint *endpoint,
                            const struct http_connect_options *options,
                            struct http_connect_report *report);

/* `source` is NULL for any. */
typedef int http_connect_function(void *context, const struct address *address,
                                  const struct address *source, uint64_t until_ns);

/* For a transport other than TCP: calls `connect` for the endpoint's addresses, in the order and
 * from the sources that http_connect would use, until one answers. */
MUST_CHECK int http_try_addresses(const struct http_endpoint *endpoint,
                                  http_connect_function *connect, void *context, uint64_t until_ns);
