/* Where a request's time went, up to its response's head. */
#pragma once

#include "http/message.h"

struct timing {
    uint64_t queue_ns; /* with pauses between attempts */
    uint64_t connect_ns, tls_ns, upstream_ns;
    unsigned attempts;
};

/* Adds Server-Timing, in which weft's own share is what is left of `total_ns`. Returns 0 or
 * -ENOMEM. */
MUST_CHECK int timing_add_field(const struct timing *timing, uint64_t total_ns,
                                struct http_fields *fields, struct arena *arena);
