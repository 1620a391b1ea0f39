/* A request from a log, ready to be sent. */
#pragma once

#include "base/slice.h"

/* One allocation, which the slices point into. Release it with free. */
struct logged_request {
    uint64_t number; /* in the order of sending, from 0, over all shards */
    uint64_t due_ns; /* from the start of the replay */
    uint64_t gap_ns; /* since the request before it, of any shard, was due */
    struct slice method, target;
    struct slice host; /* empty to send the URL's */
    unsigned group;
    unsigned status; /* in the log; 0 if it has none */
};

static inline size_t logged_request_size(const struct logged_request *request)
{
    return sizeof *request + request->method.size + request->target.size + request->host.size;
}
