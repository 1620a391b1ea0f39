/* The server's side of an HTTP/2 connection. Each stream gets a fiber, in a scope that a reset
 * cancels. */
#pragma once

#include "http/channel.h"
#include "net/stream.h"

struct h2_server;

struct h2_server_options {
    /* Serves one request, starting with http_read_head, which does not park. If it leaves the
     * response unfinished, the stream is reset. An extended CONNECT looks like an upgrade (see
     * http/extended_connect.h). */
    void (*serve)(struct http_channel *channel, void *context);
    void *context;
    uint64_t head_ns; /* for a head that has begun */
    uint64_t idle_ns; /* with no stream open */
    /* NEVER until the connection is to drain. Once it is set, the client gets a GOAWAY, and streams
     * that it opens after this time are refused. Whoever sets it must resume the strand, which may
     * be hibernating. */
    const _Atomic uint64_t *closing_ns;
};

/* Whether a cleartext client's first bytes are, or may yet become, the HTTP/2 preface. */
enum h2_preface { H2_PREFACE_ABSENT, H2_PREFACE_PARTIAL, H2_PREFACE_PRESENT };
enum h2_preface h2_preface_in(struct slice input);

/* For the stream's strand. NULL when memory is out. */
struct h2_server *h2_server_create(struct stream *stream, const struct h2_server_options *options);

/* For the strand's root fiber. Returns true if the connection is idle and the strand is to
 * hibernate: call it again when the strand resumes. Returns false when the connection is over. */
MUST_CHECK bool h2_server_run(struct h2_server *server);

/* Writes a GOAWAY. The caller then closes the stream. */
void h2_server_destroy(struct h2_server *server);
