/* Deadlines as they travel in a request's fields: X-Timeout-Ms, x-envoy-expected-rq-timeout-ms and
 * grpc-timeout. Each says how much time is left. */
#pragma once

#include "http/fields.h"

/* The least that any of them allows, or NEVER. A value that is not a number in range is ignored. */
uint64_t http_timeout_of(const struct http_fields *fields);

/* Sets X-Timeout-Ms, those of the others that are there, and grpc-timeout for a gRPC call. Returns
 * 0, -ENOMEM, or -ETIMEDOUT if less than a millisecond is left. */
MUST_CHECK int http_timeout_set(struct http_fields *fields, struct arena *arena, uint64_t left_ns);

/* The same, but for the names whose HTTP_BIT is in `except`. */
MUST_CHECK int http_timeout_set_except(struct http_fields *fields, struct arena *arena,
                                       uint64_t left_ns, uint64_t except);
