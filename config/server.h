/* What a server is to do, checked and with every default filled in. Nothing here has touched the
 * network or opened a certificate. Durations are nanoseconds, and NEVER means no limit. A string
 * that was left out is NULL. config/section.h tells where each setting came from. */
#pragma once

#include "config/dns.h"
#include "config/listener.h"
#include "config/route.h"
#include "config/runtime.h"
#include "config/upstream.h"

struct admin_config {
    struct section section;
    struct admin_address address;
    bool given; /* by a flag or the file, and so not merely the default */
};

enum access_log { ACCESS_LOG_OFF };

struct server_config {
    struct section section;
    unsigned workers; /* 0 for auto */
    enum io_backend io;
    struct admin_config admin;
    enum access_log access_log;
    bool server_timing;
    struct dns_config dns;
    ARRAY_OF(struct ip_range) trusted_proxies;
    uint64_t max_connections;                   /* 0 for no cap */
    ARRAY_OF(struct listener_config) listeners; /* at least one */
    ARRAY_OF(struct upstream_config) upstreams;
    ARRAY_OF(struct route_config) routes; /* at least one */
    struct arena arena;                   /* holds all that the members point to */
};

/* These return a configuration for server_config_free, or NULL after adding to `mistakes`, which
 * must start empty. */
struct server_config *server_config_load(const char *path, struct mistakes *mistakes);
struct server_config *server_config_parse(const char *path, struct slice yaml,
                                          struct mistakes *mistakes);

/* The same, from a command's arguments. Flags and WEFT_WORKERS have been laid over the file; with
 * no file, `weft serve` gets the embedded default. */
struct server_config *server_config_for_serve(const struct arguments *arguments,
                                              struct mistakes *mistakes);
struct server_config *server_config_for_proxy(const struct arguments *arguments,
                                              struct mistakes *mistakes);
struct server_config *server_config_for_origin(const struct arguments *arguments,
                                               struct mistakes *mistakes);

/* Takes NULL too. */
void server_config_free(struct server_config *config);

/* The one operand of `weft check` is the file. */
extern const struct syntax serve_syntax, proxy_syntax, origin_syntax, check_syntax;

/* Every key, as Markdown: the page of `weft help configuration`. */
void server_config_write_reference(struct text *page);
