/* The flags of `weft load`. */
#pragma once

#include "config/common/runtime.h"
#include "config/load/workload.h"
#include "http/fields.h"
#include "load/model/workload.h"
#include "load/plan/shard.h"
#include "load/replay/groups.h"
#include "load/report/publish.h"
#include "net/address.h"
#include "tls/context.h"

/* One --resolve. */
struct resolution {
    struct location location;
    struct address_list addresses;
};

/* One --set. */
struct assignment {
    const char *name, *text;
};

struct sweep_option {
    const char *name; /* NULL unless given */
    ARRAY_OF(const char *) values;
};

struct replay_options {
    const char *path; /* NULL unless given */
    const char *methods;
    double speed;
    uint64_t longest_gap_ns;
    enum grouping grouping;
    bool keeps_host;
};

struct load_options {
    const char *file;
    ARRAY_OF(struct assignment) assignments;
    uint64_t dry_run, trace;
    struct replay_options replay;
    struct sweep_option sweep;
    const char *swept_value; /* is no flag: the one of them that a plan is to be made for */

    unsigned workers;
    uint64_t users, connections, cycles, streams, pipeline; /* 0 unless given */
    double rate;                                            /* the same */
    uint64_t duration_ns, warmup_ns, grace_ns, timeout_ns, deadline_ns;
    enum arrivals arrivals;
    uint64_t seed;

    const char *method, *body, *body_file;
    ARRAY_OF(struct http_field) headers;
    bool no_keepalive, h2, h3, follows_redirects, is_compressed;
    struct trace_policy tracing;
    const char *sources;
    ARRAY_OF(struct resolution) resolutions;
    struct tls_client_options tls;

    ARRAY_OF(const char *) thresholds;
    bool finds_max;
    struct shard shard;
    uint64_t start_at_ns;

    struct publish_options outputs;
    struct admin_address admin;
    enum io_backend io;
};

extern const struct syntax load_syntax;
