/* What the function that makes a filter or a handler is given.
 *
 * Routes are built for each generation of the configuration, before it serves: on a thread that may
 * block, and also by `weft check`, where no worker runs. A filter that cannot be made says why in
 * `diagnostics`, and the configuration is refused. */
#pragma once

#include "config/server/server.h"
#include "server/request/route.h"
#include "server/request/route_file.h"

struct route_builder {
    struct server_config *server;
    const struct route_config *config;
    struct route *route;
    const struct route *previous; /* the running route with the same settings, or NULL */
    struct arena *arena;          /* lasts as long as the route */
    struct diagnostics *diagnostics;
    struct upstream *const *upstreams;  /* for each in the configuration */
    struct access_log *log;             /* NULL for none */
    struct trace_exporter *exporter;    /* NULL without tracing */
    struct cache_store *cache;          /* NULL if no route caches */
    struct supervisor *const *work;     /* once it serves: for strands that outlive their request */
    const struct name_map *remote_keys; /* from each JWKS URL to its component */
    struct name_map *shared;            /* for route_builder_shared */
    struct route_files *files;
    const struct route_files *running_files; /* NULL at the start */
};

/* A copy, in the builder's arena, of the struct whose members are given. */
#define ROUTE_NEW(builder, type, ...) \
    ((type *)route_builder_copy(builder, &(type){__VA_ARGS__}, sizeof(type)))
void *route_builder_copy(struct route_builder *builder, const void *from, size_t size);

/* A place for what is made from `settings`, which many routes may have from `defaults`. It is the
 * same for all that ask with that address, and starts as zeroes. */
void *route_builder_shared(struct route_builder *builder, const void *settings, size_t size);

/* The parsed contents of a file, which last as long as the route. All the routes that name the file
 * share them, and so do later generations while its bytes stay the same. The file is watched, and
 * the routes are built again when it changes. A file that is bad adds an error, at `position` if it
 * cannot be read, and gives what it held before; or NULL, and then the route will never serve. */
void *route_builder_file(struct route_builder *builder, const struct route_file_type *type,
                         const char *path, struct position position);

/* What a filter or a handler remembers between requests, or has to give back. */
struct route_state_type {
    size_t size;
    /* On worker 0, before the first request. `config` lasts until `stop`. */
    void (*start)(void *state, const struct route_config *config);
    /* On worker 0, after the last request of a state that was started. */
    void (*stop)(void *state);
};

/* The route's state of that type: that of the previous route, so that it survives a reload which
 * leaves the route unchanged; or else zeroes. */
void *route_builder_state(struct route_builder *builder, const struct route_state_type *type);

/* metric_open, for a metric that is closed with the route. */
#define ROUTE_METRIC(builder, family, ...) \
    route_builder_metric(builder, family, (const char *const[]){__VA_ARGS__})
struct metric *route_builder_metric(struct route_builder *builder, enum metric_family family,
                                    const char *const *values);

/* On worker 0, as the route begins to serve. */
void route_start_states(struct route *route);

/* For a route that has served, on worker 0; or for one that never will, on any thread. */
void route_release_states(struct route *route);
