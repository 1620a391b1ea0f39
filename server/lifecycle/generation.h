/* One configuration, made ready to serve: the component of the routes, which depends on the
 * certificates, the upstreams and the log. Workers only read it. Requests hold it and are not its
 * children, so replacing it cancels nothing. */
#pragma once

#include "base/thread.h"
#include "server/core/component.h"
#include "server/request/route.h"
#include "server/routing/router.h"

/* What one listener does in one generation. */
struct listener_binding {
    struct generation *generation; /* NULL on the admin port */
    const struct listener_config *config;
    size_t index; /* among the configuration's listeners */
    struct listener *listener;
    struct certificates *certificates; /* NULL for cleartext, as is `tls` */
    struct tls_context *tls;
    struct listener_metrics *metrics; /* NULL on the admin port */
};

/* The requests that began on a worker, less those that ended there. */
struct request_count {
    CACHE_ALIGNED _Atomic int64_t value;
};

struct generation {
    struct component component;
    struct server_config *config;
    struct listener_binding *bindings; /* for each listener */
    struct upstream **upstreams;       /* for each in the configuration */
    struct access_log *log;            /* NULL for none */
    struct slice admin_token;          /* empty for none */
    uint64_t files_stamp; /* from before the files that the configuration names were read */
    ARRAY_OF(const char *) upstream_files; /* each once, though thousands may share it */
    ARRAY_OF(struct component *) members;  /* all that it uses, and its listeners */
    const struct generation *predecessor;  /* until it is loaded; or NULL */

    /* From its loading. */
    struct route *routes;
    struct route unmatched;
    struct router router;
    struct request_count *requests; /* for each worker */
    struct cleanup unload;
    struct arena arena;
};

/* With empty places for its members. It takes a share of `config`. */
struct generation *generation_create(struct server_config *config);

/* A request adds 1 before the park that follows its finding the generation, and later -1, on any
 * worker. */
static inline void generation_count_request(struct generation *generation, int change)
{
    _Atomic int64_t *count = &generation->requests[thread_index()].value;
    atomic_store_explicit(count, atomic_load_explicit(count, memory_order_relaxed) + change,
                          memory_order_release);
}

/* The first route that matches, or else `unmatched`. If that cannot be told, the exchange has
 * failed too. */
struct route *generation_route(struct generation *generation, struct exchange *exchange);
