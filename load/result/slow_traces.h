/* The slowest ops among those that started a trace. Zeroes are empty. */
#pragma once

#include "http/trace_context.h"

enum { SLOW_TRACE_LIMIT = 5 };

struct slow_trace {
    struct trace_id id;
    uint64_t service_ns; /* the time that a trace can show: from sending to the end */
    unsigned status;     /* 0 if the server gave none */
    bool is_sampled;
};

struct slow_traces {
    struct slow_trace *items; /* the slowest first */
    size_t count;
};

void slow_traces_release(struct slow_traces *traces);
void slow_traces_add(struct slow_traces *traces, const struct slow_trace *trace);
void slow_traces_merge(struct slow_traces *into, const struct slow_traces *from);
