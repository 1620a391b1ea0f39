/* HTTP/1.1 pipelining: the fibers of one strand send requests on one connection without waiting for
 * the responses. Calls write, and read, in the order in which they were opened.
 *
 * If a call fails or is abandoned, the connection is lost to the calls behind it. They fail with
 * -ERROR_GOING_AWAY if the server cannot have acted on them, and otherwise with -ERROR_CLOSED. */
#pragma once

#include "base/queue.h"
#include "http/client/endpoint.h"
#include "http/h1/h1.h"

/* Zeroes are a pipeline with no connection. */
struct pipeline {
    struct pipe *pipe; /* the connection that new calls join, or NULL */
};

struct pipelined_call {
    struct h1 h1; /* whose channel waits for the call's turn */
    struct pipe *pipe;
    struct queue_link link; /* in the connection's queue, until the call fails */
    struct condition turn;
    int error;
    bool reused;  /* it is not the connection's first */
    bool written; /* the request is written, so the next call may write */
    bool is_last; /* the server has said that it takes no more */
};

/* May park, to connect, and no other call may be opened meanwhile. */
MUST_CHECK int pipeline_open(struct pipeline *pipeline, struct pipelined_call *call,
                             const struct http_endpoint *endpoint, struct arena *arena,
                             uint64_t until_ns, struct http_connect_report *report);

/* May park, briefly. */
void pipeline_close(struct pipeline *pipeline, struct pipelined_call *call);

/* When no call is open: closes the connection, if there is one. */
void pipeline_disconnect(struct pipeline *pipeline);
