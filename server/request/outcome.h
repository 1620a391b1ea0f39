/* What became of a request: all that metrics, logs and the admin port tell of it. The strings last
 * as long as the exchange. */
#pragma once

#include "base/macros.h"
#include "metrics/failure.h"

#include <stdint.h>

/* Where a request's time went, up to its response's head. */
struct timing {
    uint64_t queue_ns; /* with pauses between attempts */
    uint64_t connect_ns, tls_ns, upstream_ns;
    unsigned attempts;
};

/* An attempt that failed, or whose answer was not taken. */
struct failed_attempt {
    const char *server_name;
    enum failure failure; /* FAILURE_NONE if the server answered */
    const char *cause;
    unsigned status; /* of that answer */
};

/* A connection to a TCP listener is told of as a request with no head. */
enum tcp_stage { NOT_TCP, TCP_CONNECTING, TCP_RELAYING };

struct exchange_outcome {
    enum tcp_stage tcp;
    unsigned status; /* 0 until the final head is written */
    enum failure failure;
    const char *cause;                 /* NULL, or more about the failure */
    unsigned retry_after_s;            /* for the answer to a failure; 0 for none */
    uint64_t received_size, sent_size; /* of the bodies, so far */
    uint64_t duration_ns;              /* once the request has ended */
    struct timing timing;
    const char *route_name;
    const char *cache_status;                /* weft's member of Cache-Status; NULL for none */
    const char *upstream_name, *server_name; /* NULL for none; the server is the latest attempt's */
    ARRAY_OF(struct failed_attempt) failed_attempts; /* the first few, and the last */
};
