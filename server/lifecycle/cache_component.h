/* The cache's store as a component. It passes from one generation to the next for as long as some
 * route caches. A restart of the component gives an empty store. */
#pragma once

#include "config/server/server.h"
#include "metrics/metric.h"
#include "server/cache/store.h"
#include "server/core/component.h"

enum { CACHE_GAUGE_COUNT = 4 };

struct cache_component {
    struct component component;
    struct cache_store *store; /* NULL if the component has failed */
    struct cache_limits limits;
    struct metric *purged;
    struct cache_gauge {
        struct observed_gauge observed;
        struct cache_store *store;
    } gauges[CACHE_GAUGE_COUNT];
    struct cleanup unload;
};

/* Needs no runtime. Adds an error if there is no memory for the store. */
struct cache_component *cache_component_prepare(const struct server_config *config,
                                                struct diagnostics *diagnostics);

/* Gives the store the limits of a configuration that has been committed. Parks while it evicts. */
void cache_component_follow(struct cache_component *cache, const struct cache_store_config *config);
