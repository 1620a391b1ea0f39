/* What a server is to do, checked and with every default filled in. Nothing here has touched the
 * network or opened a certificate. Durations are nanoseconds, and NEVER means no limit. A string
 * that was left out is NULL. config/section.h tells where each setting came from. */
#pragma once

#include "config/runtime.h"
#include "config/section.h"

struct admin_config {
    struct section section;
    struct admin_address address;
    bool given; /* by a flag or the file, and so not merely the default */
};

struct certificate_config {
    struct section section;
    const char *cert;
    const char *key; /* the same path as `cert` if it was left out */
};

/* When enabled, it has either certificates or self_signed. */
struct listener_tls_config {
    struct section section;
    bool enabled;
    bool self_signed;
    ARRAY_OF(struct certificate_config) certificates;
};

struct listener_timeouts {
    struct section section;
    uint64_t handshake_ns, head_ns, keepalive_ns;
};

enum listener_protocol { LISTENER_AUTO, LISTENER_HTTP1, LISTENER_H2 };

struct listener_config {
    struct section section;
    const char *name; /* unique, never NULL */
    struct location address;
    struct listener_tls_config tls;
    enum listener_protocol protocol;
    bool half_close;
    struct listener_timeouts timeouts;
};

struct upstream_server_config {
    struct section section;
    struct url url;
};

/* For the servers whose scheme is https. */
struct upstream_tls_config {
    struct section section;
    const char *ca; /* NULL for the system's */
    bool verify;
    const char *server_name; /* NULL for each server's own host */
};

struct pool_config {
    struct section section;
    uint64_t idle_timeout_ns;
    uint64_t max_idle; /* for each worker and server; may be 0 */
};

enum upstream_protocol { UPSTREAM_HTTP1, UPSTREAM_H2 };

struct upstream_config {
    struct section section;
    const char *name;
    ARRAY_OF(struct upstream_server_config) servers; /* at least one */
    enum upstream_protocol protocol;
    struct upstream_tls_config tls;
    struct pool_config pool;
};

struct match_config {
    struct section section;
    const char *host;   /* in lower case, with no port, brackets or trailing dot */
    const char *prefix; /* starts with a slash */
    const char *listener;
    size_t listener_index; /* if there is a `listener` */
};

/* Safe to write into a head as it is, and never one that frames the message. */
struct header_config {
    struct section section;
    const char *name, *value;
};

struct respond_config {
    struct section section;
    uint64_t status;  /* 200 to 599 */
    const char *body; /* never NULL; empty if the status allows none */
    ARRAY_OF(struct header_config) headers;
};

struct origin_config {
    struct section section;
    uint64_t capacity; /* 0 for no limit */
};

struct route_timeouts {
    struct section section;
    uint64_t connect_ns, response_ns, idle_ns;
};

enum route_action { ROUTE_PROXY, ROUTE_RESPOND, ROUTE_ORIGIN };

struct route_config {
    struct section section;
    const char *name; /* unique, never NULL */
    struct match_config match;
    enum route_action action; /* says which of the next members count */
    const char *proxy;
    size_t upstream_index; /* of `proxy` */
    struct respond_config respond;
    struct origin_config origin;
    uint64_t deadline_ns;
    struct route_timeouts timeouts;
};

enum access_log { ACCESS_LOG_OFF };

struct server_config {
    struct section section;
    unsigned workers; /* 0 for auto */
    enum io_backend io;
    struct admin_config admin;
    enum access_log access_log;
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
