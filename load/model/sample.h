/* The outcome of one attempt at an op. A driver fills it in, and it is all that the engine, the
 * error policies and the statistics learn of the attempt. Zeroes are a success. */
#pragma once

#include "load/model/error_kind.h"
#include "load/model/status.h"
#include "metrics/catalog.h"

#include <stdint.h>

/* One value of a figure that the workload defines with `measure`. */
struct measurement {
    const char *name; /* outlives the run */
    double value;     /* finite */
};

struct sample {
    enum error_kind cause;
    const char *detail;  /* says more than the cause, and lasts until the user's next op; or NULL */
    const char *check;   /* names the part of `verify` that failed, and outlives the run; or NULL */
    unsigned status;     /* see status.h; 0 if the server gave none */
    bool is_complete;    /* the whole response was read, so its status is counted */
    bool has_bad_status; /* the status alone makes it a failure */
    bool is_ignored;     /* by the error policy; the engine sets this one */

    bool has_cache_outcome; /* a cache on the way has said what it did */
    enum cache_outcome cache_outcome;

    bool waited_for_stream;   /* all that the server allows on the connection were in use */
    unsigned allowed_streams; /* by the server; 0 if that is not known or does not matter */
    unsigned connections_opened;
    unsigned resends; /* after the server had closed the connection, or refused the request */
    uint64_t bytes_sent, body_bytes_received;

    /* Each is 0 if the attempt did not get that far, or found its connection open. */
    uint64_t connect_ns, tls_ns; /* the TCP handshake, and the TLS handshake after it */
    uint64_t first_byte_ns;      /* from the start of the attempt to the head of the response */

    /* Of a stream; see op_stats_add_event. The times are from the start of the attempt. */
    uint64_t event_count, first_event_ns, last_event_ns;

    const struct measurement *measurements; /* they last as long as `detail` */
    unsigned measurement_count;
};

static inline bool sample_is_ok(const struct sample *sample)
{
    return sample->cause == ERROR_KIND_NONE && !sample->has_bad_status;
}
