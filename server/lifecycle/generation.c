#include "server/lifecycle/generation.h"

#include "base/memory.h"
#include "sched/offload.h"
#include "sched/runtime.h"
#include "server/request/exchange.h"
#include "server/request/failure_map.h"

#define LONGEST_PAUSE_NS (250 * MILLISECOND)

static struct generation *generation_of(struct component *component)
{
    return CONTAINER_OF(component, struct generation, component);
}

/* Routes mostly keep their order, so each search starts where the last one ended. */
static const struct route *find_twin(const struct generation *earlier,
                                     const struct route_config *config, size_t *cursor)
{
    size_t count = earlier ? earlier->config->routes.count : 0;
    for (size_t tries = 0; tries < count; tries++, ++*cursor)
        if (route_is_like(&earlier->routes[*cursor % count], config))
            return &earlier->routes[*cursor % count];
    return NULL;
}

static void make_routes(struct generation *generation)
{
    struct server_config *config = generation->config;
    generation->routes =
        must(arena_array(&generation->arena, config->routes.count, sizeof(struct route)));
    for (size_t i = 0, cursor = 0; i < config->routes.count; i++) {
        const struct route_config *settings = &config->routes.items[i];
        route_init(&generation->routes[i], settings, generation->upstreams);
        if (route_needs_memory(settings))
            route_give_memory(&generation->routes[i], config,
                              find_twin(generation->predecessor, settings, &cursor));
        IGNORE(fiber_safepoint());
    }
    route_init_unmatched(&generation->unmatched);
    router_init(&generation->router, config, &generation->arena);
}

static int unload(struct cleanup *cleanup)
{
    struct generation *generation = CONTAINER_OF(cleanup, struct generation, unload);
    route_destroy(&generation->unmatched);
    for (size_t i = 0; i < generation->config->routes.count; i++) {
        route_destroy(&generation->routes[i]);
        IGNORE(fiber_safepoint());
    }
    free(generation->requests);
    return 0;
}

static int load(struct component *component)
{
    struct generation *generation = generation_of(component);
    generation->requests = must(memory_exclusive(runtime_workers() * sizeof(struct request_count)));
    make_routes(generation);
    generation->predecessor = NULL;
    generation->unload = (struct cleanup){.name = "routes", .run = unload};
    return scope_add_cleanup(&component->work->scope, &generation->unload);
}

static bool has_requests(const struct generation *generation)
{
    int64_t sum = 0;
    for (unsigned worker = 0; worker < runtime_workers(); worker++)
        sum += atomic_load_explicit(&generation->requests[worker].value, memory_order_acquire);
    return sum > 0;
}

/* No listener leads here any more. After the roll call the counts only fall, so a sum that is read
 * piecemeal can only be too high. */
static void drain(struct component *component)
{
    workers_quiesce();
    for (uint64_t pause_ns = MILLISECOND; has_requests(generation_of(component));
         pause_ns = MIN(2 * pause_ns, LONGEST_PAUSE_NS))
        IGNORE(fiber_sleep_until(fiber_after(pause_ns)));
}

static void release(struct component *component)
{
    arena_release(&generation_of(component)->arena);
    server_config_free(generation_of(component)->config);
}

struct generation *generation_create(struct server_config *config)
{
    static const struct component_kind kind = {"routes", load, drain, .release = release};
    struct generation *generation = component_create(&kind, sizeof *generation, NULL);
    struct arena *arena = &generation->arena;
    size_t listeners = config->listeners.count, upstreams = config->upstreams.count;
    generation->config = server_config_share(config);
    generation->bindings = must(arena_array(arena, listeners, sizeof(struct listener_binding)));
    generation->upstreams = must(arena_array(arena, upstreams, sizeof(struct upstream *)));
    generation->members.items =
        must(arena_array(arena, 2 * listeners + upstreams + 1, sizeof(struct component *)));
    return generation;
}

struct route *generation_route(struct generation *generation, struct exchange *exchange)
{
    if (generation->router.first_takes_all)
        return generation->routes;
    struct route_query query = {&exchange->request, exchange->binding->index,
                                exchange->forwarding.secure, exchange->arena};
    struct route_choice choice = {0};
    int result = router_choose(&generation->router, &query, &choice);
    if (UNLIKELY(result < 0))
        exchange_fail(exchange, failure_of_request(result), choice.cause);
    if (result < 0 || choice.route == generation->router.count)
        return &generation->unmatched;
    exchange->path_reading = choice.reading;
    return &generation->routes[choice.route];
}
