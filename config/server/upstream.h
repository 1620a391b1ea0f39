/* An upstream's settings. */
#pragma once

#include "config/route/resilience.h"
#include "config/server/balance.h"
#include "config/server/buffer.h"
#include "config/server/tls.h"

struct upstream_server_config {
    struct section section;
    struct url url;
    uint64_t weight;
    bool backup, drain;
};

struct pool_config {
    struct section section;
    uint64_t idle_timeout_ns;
    uint64_t max_idle; /* for each worker and server; may be 0 */
};

enum upstream_protocol { UPSTREAM_HTTP1, UPSTREAM_H2, UPSTREAM_FASTCGI };

/* Each has its version's number. */
enum proxy_protocol_version { PROXY_PROTOCOL_OFF, PROXY_PROTOCOL_V1, PROXY_PROTOCOL_V2 };

struct upstream_config {
    struct section section;
    const char *name;
    ARRAY_OF(struct upstream_server_config) servers; /* at least one */
    enum upstream_protocol protocol;
    enum proxy_protocol_version proxy_protocol;
    struct upstream_tls_config tls;
    struct pool_config pool;
    enum balance_policy balance; /* with a hash, for the requests that have no key */
    struct hash_config hash;
    uint64_t slow_start_ns;
    struct health_config health;
    bool ejects;
    struct ejection_config ejection;
    uint64_t concurrency; /* 0 for no limit, or CONCURRENCY_AUTO */
    struct queue_config queue;
    bool buffers; /* as written; see upstream_buffers */
    struct buffer_config buffer;
};

bool upstream_uses_tls(const struct upstream_config *upstream);

/* Whether `buffer` applies. */
bool upstream_buffers(const struct upstream_config *upstream);

/* How many of its servers have a name to look up. */
size_t upstream_count_names(const struct upstream_config *upstream);
