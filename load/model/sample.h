/* The outcome of one attempt at an op. A driver fills it in, and it is all that the engine, the
 * error policies and the statistics learn of the attempt. Zeroes are a success. */
#pragma once

#include "load/model/error_kind.h"

#include <stdint.h>

struct sample {
    enum error_kind cause;
    const char *detail;  /* says more than the cause, and lasts until the user's next op; or NULL */
    const char *check;   /* names the part of `verify` that failed, and outlives the run; or NULL */
    unsigned status;     /* below STATUS_LIMIT; 0 if the server gave none */
    bool is_complete;    /* the whole response was read, so its status is counted */
    bool has_bad_status; /* the status alone makes it a failure */
    bool is_ignored;     /* by the error policy; the engine sets this one */

    bool waited_for_stream;   /* all that the server allows on the connection were in use */
    unsigned allowed_streams; /* by the server; 0 if that is not known or does not matter */
    unsigned connections_opened;
    unsigned resends; /* after the server had closed the connection, or refused the request */
    uint64_t bytes_sent, body_bytes_received;
};

static inline bool sample_is_ok(const struct sample *sample)
{
    return sample->cause == ERROR_KIND_NONE && !sample->has_bad_status;
}
