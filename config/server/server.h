/* What a server is to do, checked and with every default filled in. Nothing here has touched the
 * network or opened a certificate. Durations are nanoseconds, and NEVER means no limit. A string
 * that was left out is NULL. config/yaml/section.h tells where each setting came from. */
#pragma once

#include "config/route/route.h"
#include "config/server/access_log.h"
#include "config/server/dns.h"
#include "config/server/listener.h"
#include "config/server/service.h"
#include "config/server/tracing.h"
#include "config/server/upstream.h"

#include <stdatomic.h>

struct server_config {
    struct section section;
    ARRAY_OF(const char *) include; /* the patterns, of all the files */
    unsigned workers;               /* 0 for auto */
    enum io_backend io;
    struct admin_config admin;
    struct access_log_config access_log;
    struct tracing_config tracing;
    struct shutdown_config shutdown;
    const char *user;
    bool watches; /* its own files, to reload when they change */
    bool server_timing;
    struct dns_config dns;
    struct acme_config acme;
    struct buffer_storage_config buffers;
    struct cache_store_config cache;
    ARRAY_OF(struct ip_range) trusted_proxies;
    uint64_t max_connections;                   /* 0 for no limit */
    ARRAY_OF(struct listener_config) listeners; /* at least one */
    ARRAY_OF(struct upstream_config) upstreams;
    ARRAY_OF(struct route_config) routes; /* none only if every listener relays TCP */
    struct route_config defaults;         /* which the routes have taken on already */
    struct route_config unmatched;        /* for the requests that none of those matches */
    struct arena arena;                   /* holds all that the members point to */
    atomic_uint holders;
};

/* Returns a configuration for server_config_free, or NULL after adding to `diagnostics`, which must
 * start empty. */
struct server_config *server_config_load(const char *path, struct diagnostics *diagnostics);

/* The same, from a command's arguments. Flags and WEFT_WORKERS have been laid over the file; with
 * no file, `weft serve` gets the embedded default. */
struct server_config *server_config_for_serve(const struct arguments *arguments,
                                              struct diagnostics *diagnostics);
struct server_config *server_config_for_proxy(const struct arguments *arguments,
                                              struct diagnostics *diagnostics);
struct server_config *server_config_for_origin(const struct arguments *arguments,
                                               struct diagnostics *diagnostics);

/* The file that those arguments name, or NULL. */
const char *server_config_file(const struct arguments *arguments);

/* Adds an error for each setting of the whole process in which `next` differs. */
void server_config_check_change(const struct server_config *running,
                                const struct server_config *next, struct diagnostics *diagnostics);

#define NEEDS_RESTART "needs a restart, or a handover with SIGUSR2"

/* Returns `config`, which then takes one more server_config_free. For any thread. */
struct server_config *server_config_share(struct server_config *config);

/* Takes NULL too. */
void server_config_free(struct server_config *config);

/* The one operand of `weft check` is the file. */
extern const struct syntax serve_syntax, proxy_syntax, origin_syntax, check_syntax;

/* Every key, as Markdown: the page of `weft help configuration`. */
void server_config_write_reference(struct text *page);
