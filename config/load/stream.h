/* An op's `stream`: its answer is read as events. */
#pragma once

#include "config/yaml/section.h"

enum stream_format { STREAM_SSE, STREAM_LINES };

/* Each is NULL or 0 unless it is given. */
struct stream_config {
    struct section section;
    enum stream_format format;
    const char *event, *json; /* which events are timed */
    const char *until;        /* these three end the stream early */
    uint64_t limit, duration_ns;
};

extern const struct schema stream_schema;
