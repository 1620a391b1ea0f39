/* Where the TCP listeners of one generation of the configuration send their connections. */
#pragma once

#include "server/log/access_log.h"

/* Of one listener and upstream. Connections outlive their generation, so each holds a share. */
struct tcp_metrics {
    atomic_size_t holders;
    struct metric *connections, *open, *errors, *received, *sent;
};

struct tcp_route {
    struct upstream *upstream; /* NULL for the connections that have nowhere to go */
    struct tcp_metrics *metrics;
    struct log_limit failures, recoveries; /* of the warnings about servers */
};

struct tcp_site {
    const struct server_config *config;
    struct tcp_route **routes; /* for each listener: one for each name, and then the default */
    const struct filter *log;  /* NULL for none */
};

/* Needs no runtime. `upstreams` has one for each in the configuration, and `log` may be NULL. */
struct tcp_site *tcp_site_create(struct server_config *config, struct upstream *const *upstreams,
                                 struct access_log *log, struct arena *arena);

/* Takes NULL too. */
void tcp_site_release(struct tcp_site *site);

/* `name` is as for tcp_config_find_name, or empty. Never NULL. */
struct tcp_route *tcp_site_find_route(const struct tcp_site *site, size_t listener_index,
                                      struct slice name);

/* Returns `metrics`, which then take one more tcp_metrics_release. Both are for any thread. */
struct tcp_metrics *tcp_metrics_share(struct tcp_metrics *metrics);
void tcp_metrics_release(struct tcp_metrics *metrics);
