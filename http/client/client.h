/* Making requests: a pool of connections to one server, and a call on one of them. The proxy and
 * the load generator share it. */
#pragma once

#include "http/client/h2_client.h"
#include "http/client/h3_client.h"
#include "http/client/pipeline.h"
#include "http/fastcgi/fastcgi.h"
#include "http/h1/h1.h"

enum http_pool_sharing {
    HTTP_POOL_PER_WORKER, /* for any strand: each worker has connections of its own */
    HTTP_POOL_PRIVATE,    /* for strands that are pinned to one worker */
    /* For the fibers of one pinned strand, whose calls all go on one connection: pipelined, or as
     * streams, for which they queue if the server allows too few. Not for FastCGI. */
    HTTP_POOL_ONE_CONNECTION,
};

struct http_pool;
struct http_transport;
struct pooled_connection;

/* For a fiber. `max_idle` is for each worker. NULL when memory is out. */
struct http_pool *http_pool_create(const struct http_endpoint *endpoint,
                                   enum http_pool_sharing sharing, size_t max_idle);

/* For a fiber, when no call is open. NULL is allowed. */
void http_pool_destroy(struct http_pool *pool);

/* Closes the calling worker's connections that have been idle for longer, and returns whether it
 * has any left. Does not park. */
bool http_pool_expire(struct http_pool *pool, uint64_t idle_ns);

struct http_call_options {
    struct arena *arena;
    uint64_t connect_until_ns; /* for TCP and TLS together */
    struct slice proxy_header; /* PROXY protocol; the connection is then not shared */
    bool upgrades;             /* an upgrade uses HTTP/1 where the endpoint has HTTP/2 */
    enum {
        HTTP_REUSE_FREELY,  /* the request can be sent again if the connection dies under it */
        HTTP_REUSE_CHECKED, /* it cannot, so check first that the connection is open */
        HTTP_REUSE_NEVER,
    } reuse; /* multiplexed connections are always shared */
    /* For a client that must keep one upstream connection to itself; otherwise NULL. The call takes
     * its HTTP/1 connection from this place and not from the pool, or makes one if the place is
     * empty, and leaves the connection there when it closes. */
    struct pooled_connection **private_connection;
};

/* One request and its response. The caller supplies the storage, and need not initialise it. */
struct http_call {
    struct http_channel *channel; /* NULL unless the call is open */
    bool reused; /* its connection was open already, so the server may have been closing it */
    struct http_connect_report report; /* zeroes unless the call made a connection */
    unsigned
        allowed_streams; /* the server's limit, in a pool of one multiplexed connection; or 0 */
    bool held;           /* the call had to wait for a stream because of that limit */

    /* The rest is private. */
    const struct http_transport *transport;
    struct http_pool *pool;
    struct pooled_connection *connection; /* NULL unless the call has a connection to itself */
    struct pooled_connection **private_connection;

    /* http_call_open zeroes all that is above. This last member is too large to zero for every
     * request, so each part of it is initialised by the code that uses it. */
    struct {
        union {
            struct h1 h1;
            struct h2_call h2;
            struct h3_call h3;
            struct pipelined_call pipelined;
            struct fastcgi fastcgi;
        };
        struct queue_link link; /* these two are for a pool of one connection */
        struct condition turn;
    } state;
};

/* Takes the most recently used connection, or makes one; may park. */
MUST_CHECK int http_call_open(struct http_call *call, struct http_pool *pool,
                              const struct http_call_options *options);

/* Pools the connection if both messages were whole, and otherwise closes it, which stops the
 * server's work. May park, briefly. Does nothing to a call that is not open. */
void http_call_close(struct http_call *call);

/* For a call that has become a tunnel, and is to outlive its storage and its pool. `from` is then
 * no longer open. */
void http_call_move(struct http_call *to, struct http_call *from);

/* For what a call has left in its `private_connection`. Does not park. */
void http_close_private_connection(struct pooled_connection *connection);

/* How much of what the call has written the kernel still holds; 0 on a connection that it shares.
 * Costs a system call. */
size_t http_call_undelivered(const struct http_call *call);

/* For a call that is open and has not written yet: whether it is the first on its connection. */
bool http_call_is_first(const struct http_call *call);

/* What a failed call says about sending the request again. */
enum http_call_failure {
    HTTP_CALL_OTHER,       /* the server may have acted on the request */
    HTTP_CALL_UNPROCESSED, /* it was ending the connection, and did not act: resend at once */
    HTTP_CALL_REFUSED,     /* it refused the stream, and did not act: resend after a pause */
    /* A reused connection closed before any of the response came. The server had probably closed it
     * as idle, but may have acted: resend only an idempotent request. */
    HTTP_CALL_STALE,
};

/* `error` came from opening the call, writing the request or reading the response's head. */
enum http_call_failure http_call_classify(const struct http_call *call, int error);
