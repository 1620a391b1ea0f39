#include "server/request/timing.h"

#include "base/clock.h"
#include "base/error.h"

#include <stdio.h>

static double milliseconds(uint64_t duration_ns)
{
    return (double)duration_ns / MILLISECOND;
}

int timing_add_field(const struct timing *timing, uint64_t total_ns, struct http_fields *fields,
                     struct arena *arena)
{
    uint64_t waited_ns =
        timing->queue_ns + timing->connect_ns + timing->tls_ns + timing->upstream_ns;
    char text[192];
    snprintf(text, sizeof text,
             "queue;dur=%.3f, connect;dur=%.3f, tls;dur=%.3f, upstream;dur=%.3f, weft;dur=%.3f",
             milliseconds(timing->queue_ns), milliseconds(timing->connect_ns),
             milliseconds(timing->tls_ns), milliseconds(timing->upstream_ns),
             milliseconds(clock_between(waited_ns, total_ns)));
    struct slice value = ARENA_JOIN(arena, slice_of(text));
    return value.data ? http_fields_add(fields, arena, SLICE("Server-Timing"), value) : -ENOMEM;
}
