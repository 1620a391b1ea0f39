/* The body writer that compresses a response. */
#pragma once

#include "metrics/metric.h"
#include "server/compress/encoder.h"
#include "server/request/exchange.h"

/* Of one route and one coding. */
struct compress_metrics {
    struct metric *responses, *input, *output;
};

/* How many long bodies the process compresses at once with zstd or br, whose states are large. */
enum { COMPRESS_LARGE_STATE_LIMIT = 128 };

/* Pushes a writer for the body of `response`, and leaves the head to the caller. Returns 0,
 * -ENOMEM, or -EBUSY if the coding is at the limit above. */
MUST_CHECK int compress_writer_push(struct exchange *exchange, const struct http_head *response,
                                    enum compression coding,
                                    const struct compress_metrics *metrics);
