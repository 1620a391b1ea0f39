/* One configuration, made ready to serve: the component of the routes, which depends on the
 * certificates, the upstreams, the keys, the cache and the log. Workers only read it. Requests hold
 * its site and are not its children, so replacing it cancels nothing. */
#pragma once

#include "server/lifecycle/cache_component.h"
#include "server/listener/listener.h"
#include "server/request/route.h"
#include "server/request/route_file.h"
#include "server/routing/router.h"

struct generation {
    struct component component;
    struct site site;
    struct server_config *config;
    struct listener_binding *bindings; /* for each listener */
    struct upstream **upstreams;       /* for each in the configuration */
    struct name_map remote_keys;       /* from each JWKS URL to its component */
    struct acme_account *acme_account; /* a reference; NULL without automatic certificates */
    struct name_map managed_names;     /* from each name that has one to its component */
    struct access_log *log;            /* NULL for none */
    struct component *exporter;        /* of spans; NULL without tracing */
    struct cache_component *cache;     /* NULL if no route caches */
    const bool *has_stopped;           /* whether the server has; NULL until it serves */
    struct slice admin_token;          /* empty for none */
    uint64_t files_stamp; /* from before the files that the configuration names were read */
    ARRAY_OF(const char *) upstream_files; /* each once, though thousands may share it */
    ARRAY_OF(struct component *) members;  /* all that it uses, and its listeners */

    struct route *routes; /* for each in the configuration, and then the one for no match */
    size_t route_count;
    struct route *challenge_route; /* after those, for HTTP-01; or NULL */
    struct route_files route_files;
    struct router router;
    struct cleanup unload;
    struct arena arena;
};

/* The most members that a generation of `config` has. */
size_t generation_member_limit(const struct server_config *config);

/* With empty places for its members. It takes a share of `config`. */
struct generation *generation_create(struct server_config *config);

/* Once its upstreams, its keys, its cache and its log are in place. Routes that `running`, which
 * may be NULL, has with the same settings keep their state. Needs no runtime, and may block. */
void generation_build_routes(struct generation *generation, const struct generation *running,
                             struct diagnostics *diagnostics);
