#include "server/lifecycle/cache_component.h"

#include "sched/runtime.h"

static struct cache_usage usage_of(struct observed_gauge *gauge)
{
    return cache_store_usage(CONTAINER_OF(gauge, struct cache_gauge, observed)->store);
}

static double read_bytes(struct observed_gauge *gauge)
{
    return (double)usage_of(gauge).bytes;
}

static double read_capacity(struct observed_gauge *gauge)
{
    return (double)usage_of(gauge).size;
}

static double read_entries(struct observed_gauge *gauge)
{
    return (double)usage_of(gauge).entries;
}

static double read_evictions(struct observed_gauge *gauge)
{
    return (double)usage_of(gauge).evictions;
}

static const struct {
    enum metric_family family;
    double (*read)(struct observed_gauge *gauge);
} gauges[CACHE_GAUGE_COUNT] = {
    {METRIC_CACHE_BYTES, read_bytes},
    {METRIC_CACHE_CAPACITY, read_capacity},
    {METRIC_CACHE_ENTRIES, read_entries},
    {METRIC_CACHE_EVICTIONS, read_evictions},
};

static int unload(struct cleanup *cleanup)
{
    struct cache_component *cache = CONTAINER_OF(cleanup, struct cache_component, unload);
    for (size_t i = 0; i < CACHE_GAUGE_COUNT; i++)
        observed_gauge_close(&cache->gauges[i].observed);
    metric_close(cache->purged);
    return 0;
}

static int load(struct component *component)
{
    struct cache_component *cache = CONTAINER_OF(component, struct cache_component, component);
    for (size_t i = 0; i < CACHE_GAUGE_COUNT; i++) {
        cache->gauges[i].store = cache->store;
        observed_gauge_open(&cache->gauges[i].observed, gauges[i].family, NULL, gauges[i].read);
    }
    cache->purged = metric_open(METRIC_CACHE_PURGED, NULL);
    cache->unload = (struct cleanup){.name = "cache", .run = unload};
    return scope_add_cleanup(&component->work->scope, &cache->unload);
}

static void release(struct component *component)
{
    cache_store_destroy(CONTAINER_OF(component, struct cache_component, component)->store);
}

static struct cache_limits limits_of(const struct cache_store_config *config)
{
    return (struct cache_limits){.size = config->size, .max_object = config->max_object};
}

struct cache_component *cache_component_prepare(const struct server_config *config,
                                                struct diagnostics *diagnostics)
{
    static const struct component_kind kind = {"cache", load, .release = release};
    struct cache_component *cache = component_create(&kind, sizeof *cache, NULL);
    cache->limits = limits_of(&config->cache);
    cache->store = cache_store_create(cache->limits, runtime_workers_for(config->workers));
    if (!cache->store)
        diagnostics_error(diagnostics, POSITION_OF(&config->cache, size),
                          "there is no memory for a cache of this size");
    return cache;
}

void cache_component_follow(struct cache_component *cache, const struct cache_store_config *config)
{
    if (cache->limits.size == config->size && cache->limits.max_object == config->max_object)
        return;
    cache->limits = limits_of(config);
    cache_store_resize(cache->store, cache->limits);
}
