/* Tells the client in Server-Timing where its request's time went. */
#include "server/filter/filters.h"

#include <stdio.h>

static double milliseconds(uint64_t duration_ns)
{
    return (double)duration_ns / MILLISECOND;
}

static int on_response(const struct filter *filter, struct exchange *exchange,
                       struct http_head *response)
{
    (void)filter;
    const struct timing *timing = &exchange->outcome.timing;
    uint64_t total_ns = clock_between(exchange->began_ns, clock_now());
    uint64_t waited_ns =
        timing->queue_ns + timing->connect_ns + timing->tls_ns + timing->upstream_ns;
    char text[192];
    snprintf(text, sizeof text,
             "queue;dur=%.3f, connect;dur=%.3f, tls;dur=%.3f, upstream;dur=%.3f, weft;dur=%.3f",
             milliseconds(timing->queue_ns), milliseconds(timing->connect_ns),
             milliseconds(timing->tls_ns), milliseconds(timing->upstream_ns),
             milliseconds(clock_between(waited_ns, total_ns)));
    struct slice value = ARENA_JOIN(exchange->arena, slice_of(text));
    if (!value.data)
        return -ENOMEM;
    return http_fields_add(&response->fields, exchange->arena, SLICE("Server-Timing"), value);
}

const struct filter *server_timing_filter(struct route_builder *builder)
{
    static const struct filter filter = {.on_response = on_response};
    return builder->config->server_timing ? &filter : NULL;
}
