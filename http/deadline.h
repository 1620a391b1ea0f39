/* Deadlines as they travel in a request's fields: X-Timeout-Ms, x-envoy-expected-rq-timeout-ms and
 * grpc-timeout. Each says how much time is left. */
#pragma once

#include "http/fields.h"

/* The shortest timeout that any of the three headers gives, or NEVER. A value that is not a number
 * in range is ignored. */
uint64_t http_timeout_of(const struct http_fields *fields);

void http_timeout_remove(struct http_fields *fields);

/* Sets X-Timeout-Ms. Also updates the other two headers if they are present, and adds grpc-timeout
 * to a gRPC call. Returns 0, -ENOMEM, or -ETIMEDOUT if less than a millisecond is left. */
MUST_CHECK int http_timeout_set(struct http_fields *fields, struct arena *arena, uint64_t left_ns);

/* The same, but for the names whose HTTP_BIT is in `except`. */
MUST_CHECK int http_timeout_set_except(struct http_fields *fields, struct arena *arena,
                                       uint64_t left_ns, uint64_t except);
