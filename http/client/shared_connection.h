/* Connections of HTTP/2 or HTTP/3, which the calls of one worker share. Each is a strand of its
 * own, so no request's deadline or cancellation touches it. */
#pragma once

#include "http/client/endpoint.h"
#include "sched/strand.h"

/* One worker's connections to one endpoint. Zeroes are none. */
struct shared_connections {
    struct list usable;
};

/* The first member of a protocol's own struct, the rest of which starts as zeroes. */
struct shared_connection {
    struct strand strand;
    struct link link; /* while new calls may use it */
    const struct shared_protocol *protocol;
    const struct http_endpoint *endpoint;
    struct http_connect_report report;
    struct condition changed;
    unsigned calls; /* those that wait for it too */
    bool ready;     /* the server has said how many streams it takes */
    int error;
    uint64_t connect_until_ns;
    uint64_t idle_since_ns;
};

struct shared_protocol {
    /* Its root fiber connects, calls shared_connection_begin, reads until the connection is over,
     * and calls shared_connection_end. Its `release` is shared_connection_free. */
    struct strand_kind strand;
    size_t size;
    /* These two are for a connection that is ready. */
    unsigned (*stream_limit)(const struct shared_connection *connection);
    bool (*takes_requests)(const struct shared_connection *connection);
    /* A call's time may run out before the connection's own, which then has no cause to give. */
    const char *(*cause_of_timeout)(const struct shared_connection *connection);
    void (*stop_reading)(struct shared_connection *connection);
};

/* A call's place on a connection. */
struct shared_call {
    struct shared_connection *connection;
    bool reused; /* it did not have to wait for the connection */
};

/* Finds a connection that has room, making one if need be; may park. The caller's strand is pinned
 * until shared_call_close. `report` is filled in for the call that made a connection. */
MUST_CHECK int shared_call_open(struct shared_call *call, struct shared_connections *connections,
                                const struct shared_protocol *protocol,
                                const struct http_endpoint *endpoint, uint64_t until_ns,
                                struct http_connect_report *report);

/* Does not park. */
void shared_call_close(struct shared_call *call);

/* No new call will use the connection, which closes after its last. */
void shared_connection_retire(struct shared_connection *connection);

/* Closes the connections that have had no call for longer. Does not park. */
void shared_connections_expire(struct shared_connections *connections, uint64_t idle_ns);

/* For the connection's strand. The end parks until its calls have closed, since they point into
 * it. */
void shared_connection_begin(struct shared_connection *connection);
void shared_connection_end(struct shared_connection *connection, int error);
void shared_connection_free(struct strand *strand);
