/* weft's own errors, as a gRPC client expects them. All else about gRPC is plain HTTP/2. */
#pragma once

#include "http/message.h"
#include "metrics/failure.h"

/* Adds grpc-status and grpc-message to trailers, or to a head that stands in for them. Returns 0 or
 * -ENOMEM. */
MUST_CHECK int grpc_add_status(struct http_fields *fields, struct arena *arena,
                               enum failure failure, struct slice message);
