/* What a run is to do. Nothing changes it while it runs, so all workers read it freely. */
#pragma once

#include "config/value.h"
#include "http/client.h"
#include "load/schedule.h"

#define UNLIMITED UINT64_MAX

struct op {
    const char *name;
    struct http_head head;
    struct slice body;
    bool repeatable; /* sending it twice does no harm */
};

/* A cycle is the number of an op within its phase, from 0. */
struct phase {
    const char *name;
    uint64_t duration_ns; /* or NEVER, in the last phase only */
    uint64_t cycles;      /* or UNLIMITED */
    double rate;          /* ops a second; 0, in all phases or none, for a closed loop */
    bool recorded;
};

struct workload {
    struct http_endpoint endpoint;
    ARRAY_OF(struct op) ops;
    ARRAY_OF(struct phase) phases;
    unsigned workers; /* no more than `connections` */
    unsigned connections;
    enum { CONNECTIONS_EXACT, CONNECTIONS_AS_NEEDED } connection_use;
    unsigned depth;         /* the ops in flight on a connection: streams, or pipelined requests */
    bool streams_as_needed; /* no depth was asked for, and a server may set a lower one */
    bool keeps_alive;
    enum arrivals arrivals;
    uint64_t seed;
    uint64_t timeout_ns;  /* for an attempt, or NEVER */
    uint64_t deadline_ns; /* for an op, from when it is due, or NEVER */
    uint64_t grace_ns;
};

static inline const struct phase *workload_last_phase(const struct workload *workload)
{
    return &workload->phases.items[workload->phases.count - 1];
}

static inline bool workload_is_paced(const struct workload *workload)
{
    return workload_last_phase(workload)->rate > 0;
}

static inline bool workload_is_h2(const struct workload *workload)
{
    return workload->endpoint.version == HTTP_2;
}

/* The most ops that can be in flight. */
static inline uint64_t workload_concurrency(const struct workload *workload)
{
    return (uint64_t)workload->connections * workload->depth;
}

/* The index of the op that a cycle performs. */
static inline size_t workload_op_of(const struct workload *workload, uint64_t cycle)
{
    return cycle % workload->ops.count;
}
