/* A route's settings. */
#pragma once

#include "config/route/auth.h"
#include "config/route/cache.h"
#include "config/route/compress.h"
#include "config/route/cors.h"
#include "config/route/errors.h"
#include "config/route/files.h"
#include "config/route/header_rules.h"
#include "config/route/php.h"
#include "config/route/rate_limit.h"
#include "config/route/redirect.h"
#include "config/route/resilience.h"
#include "config/route/rewrite.h"
#include "config/route/split.h"

struct respond_config {
    struct section section;
    uint64_t status;           /* 200 to 599 */
    struct text_template body; /* empty if the status allows none */
    ARRAY_OF(struct header_rule) headers;
};

struct origin_config {
    struct section section;
    uint64_t capacity; /* 0 for no limit */
};

struct route_timeouts {
    struct section section;
    uint64_t connect_ns, response_ns, idle_ns, tunnel_ns;
};

#define VALUE_CAPACITY VALUE_COUNT(1, 1000000)

enum route_action {
    ROUTE_PROXY,
    ROUTE_FILES,
    ROUTE_PHP,
    ROUTE_RESPOND,
    ROUTE_REDIRECT,
    ROUTE_ORIGIN,
    ROUTE_UNMATCHED, /* only of the route that weft adds for requests that match no other */
};

enum route_priority { PRIORITY_NORMAL, PRIORITY_HIGH, PRIORITY_LOW };

struct route_config {
    struct section section;
    const char *name; /* unique, never NULL */
    struct match_config match;
    enum route_action action; /* says which of the next members count */
    const char *proxy;
    size_t upstream_index;               /* of `proxy`, or of `php` */
    ARRAY_OF(struct share_config) split; /* in place of `proxy` */
    uint64_t total_weight;               /* of `split`; above 0 if there is one */
    struct files_config files;           /* also beside `proxy` */
    struct php_config php;
    struct respond_config respond;
    struct redirect_config redirect;
    struct origin_config origin;
    bool strip_prefix;
    const char *replace_prefix; /* for the matched prefix or path; "/" with `strip_prefix` */
    struct text_template rewrite;
    bool sub_path;
    ARRAY_OF(struct ip_range) allow, deny;
    struct auth_config auth;
    struct cors_config cors;
    struct compress_config compress;
    struct cache_config cache;
    struct errors_config errors;
    uint64_t max_body;
    ARRAY_OF(const char *) upgrades; /* protocols, or "any"; with none given, websocket */
    struct rate_limit_config rate_limit;
    struct route_headers headers;
    uint64_t deadline_ns;
    struct route_timeouts timeouts;
    struct retries_config retries;
    struct hedge_config hedge;
    enum route_priority priority;
    struct sticky_config sticky; /* for `split` */
    struct mirror_config mirror;
    bool server_timing;
    bool access_log;
    bool client_deadline; /* is obeyed */
};

static inline bool route_has_upstream(const struct route_config *route)
{
    return route->action == ROUTE_PROXY || route->action == ROUTE_PHP;
}

extern const struct schema route_schema, route_defaults_schema;

/* The settings of a route of weft's own: no limits, and the default timeouts. */
extern const struct route_config route_config_unmatched;

/* Gives a copy of those settings the defaults for errors, response headers and the log. */
struct decoder;
void route_inherit_for_unmatched(struct decoder *decoder, struct route_config *unmatched);
