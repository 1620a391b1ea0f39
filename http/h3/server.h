/* The server's side of an HTTP/3 connection. Each stream gets a fiber, in a scope that a reset
 * cancels. */
#pragma once

#include "http/channel.h"
#include "quic/connection.h"

struct h3_server;

struct h3_server_options {
    /* Serves one request, starting with http_read_head, which does not park. If it leaves the
     * response unfinished, the stream is reset. */
    void (*serve)(struct http_channel *channel, void *context);
    void *context;
    uint64_t head_ns; /* for a head that has begun */
    uint64_t idle_ns; /* with no request being served */
    /* NEVER until the connection is to drain. Once it is set, the client gets a GOAWAY, and streams
     * that it opens after this time are refused. Whoever sets it must resume the strand, which may
     * be hibernating. */
    const _Atomic uint64_t *closing_ns;
};

/* For the connection's strand, after the handshake. NULL when memory is out, or if the client does
 * not allow the streams that HTTP/3 needs. */
struct h3_server *h3_server_create(struct quic_connection *connection,
                                   const struct h3_server_options *options);

/* For the strand's root fiber. Returns true if the connection is idle and the strand is to
 * hibernate: call it again when the strand resumes. Returns false when the connection is over. */
MUST_CHECK bool h3_server_run(struct h3_server *server);

/* Sends a GOAWAY. The caller then calls quic_close. */
void h3_server_destroy(struct h3_server *server);
