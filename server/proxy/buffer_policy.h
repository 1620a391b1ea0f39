/* How one route buffers the bodies of one of its upstreams. */
#pragma once

#include "http/message.h"
#include "server/request/route_builder.h"

enum buffer_direction { BUFFER_REQUEST, BUFFER_RESPONSE, BUFFER_DIRECTION_COUNT };

enum buffer_place {
    BUFFER_IN_MEMORY,
    BUFFER_IN_FILE,
    BUFFER_PARTLY, /* for a body that met a bound; no bytes are there */
    BUFFER_PLACE_COUNT,
};

struct buffer_metrics {
    struct metric *bodies[BUFFER_DIRECTION_COUNT][BUFFER_PLACE_COUNT];
    struct metric *bytes[BUFFER_PARTLY];
};

struct buffer_policy {
    const struct upstream_config *upstream;
    uint64_t limits[BUFFER_DIRECTION_COUNT]; /* for one body; 0 if it is not buffered */
    const struct buffer_storage_config *storage;
    const char *directory;
    const struct buffer_state *state; /* these two are private */
    size_t index;
};

/* A policy for each share of the route's split, or one for its upstream. NULL if none of them ever
 * buffers. */
const struct buffer_policy *buffer_policies_build(struct route_builder *builder);

/* Once the route serves. */
const struct buffer_metrics *buffer_policy_metrics(const struct buffer_policy *policy);

/* The most bytes of this request's body to buffer, or 0 to pass it straight through. */
uint64_t buffer_policy_request_limit(const struct buffer_policy *policy,
                                     const struct http_head *request);

/* Whether to buffer this response. Takes X-Accel-Buffering off it, if that is meant for weft. */
bool buffer_policy_takes_response(const struct buffer_policy *policy, struct http_head *response);
