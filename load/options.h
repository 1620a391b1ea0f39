/* The flags of `weft load`. */
#pragma once

#include "config/runtime.h"
#include "load/workload.h"

/* One --resolve. */
struct resolution {
    struct location location;
    struct address_list addresses;
};

enum { MOST_OPS_IN_FLIGHT = 1000000 };

struct load_options {
    unsigned workers;
    uint64_t connections, cycles, streams, pipeline; /* 0 unless given */
    double rate;                                     /* the same */
    uint64_t duration_ns, warmup_ns, grace_ns, timeout_ns, deadline_ns;
    enum arrivals arrivals;
    uint64_t seed;

    const char *method, *body, *body_file;
    ARRAY_OF(struct http_field) headers;
    bool no_keepalive, h2;
    ARRAY_OF(struct resolution) resolutions;
    struct tls_client_options tls;

    bool spectrum;
    const char *json_file;
    int admin;
    enum io_backend io;
};

extern const struct syntax load_syntax;
