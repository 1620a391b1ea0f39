#include "server/lifecycle/generation.h"

#include "base/memory.h"
#include "sched/offload.h"
#include "sched/runtime.h"
#include "server/acme/account.h"
#include "server/acme/http_challenge.h"
#include "server/lifecycle/route_build.h"
#include "server/request/exchange.h"
#include "server/request/failure_map.h"
#include "server/tcp/tcp_site.h"
#include "server/trace/exporter.h"

#define LONGEST_PAUSE_NS (250 * MILLISECOND)

static struct generation *generation_of(struct component *component)
{
    return CONTAINER_OF(component, struct generation, component);
}

static int choose_route(const struct generation *generation, struct exchange *exchange,
                        struct route_choice *choice)
{
    TRY(forwarding_begin(exchange, &generation->site));
    if (generation->router.first_takes_all)
        return 0;
    struct route_query query = {
        &exchange->original, exchange->client->listener_index, exchange->forwarding.secure,
        exchange->arena, exchange->forwarding.is_unknown ? NULL : &exchange->forwarding.client.ip};
    return router_choose(&generation->router, &query, choice);
}

static struct route *find_route(const struct site *site, struct exchange *exchange)
{
    const struct generation *generation = CONTAINER_OF(site, struct generation, site);
    if (UNLIKELY(generation->challenge_route) && http_challenge_is_asked(&exchange->original) &&
        forwarding_begin(exchange, site) == 0)
        return generation->challenge_route;
    struct route_choice choice = {0};
    int result = choose_route(generation, exchange, &choice);
    if (UNLIKELY(result < 0)) {
        exchange_fail(exchange, failure_of_request(result), choice.cause);
        return site->unmatched;
    }
    exchange->match.path_interpretation = choice.interpretation;
    return &generation->routes[choice.route];
}

static int by_settings(const void *left, const void *right)
{
    uint64_t a = (*(const struct route *const *)left)->config->section.digest,
             b = (*(const struct route *const *)right)->config->section.digest;
    return (a > b) - (a < b);
}

/* The routes of a generation that have state to pass on, in the order of by_settings. */
struct stateful_routes {
    const struct route **items;
    size_t count;
};

static struct stateful_routes list_stateful(const struct generation *generation)
{
    size_t count = generation ? generation->config->routes.count : 0;
    struct stateful_routes stateful = {must(calloc(count + 1, sizeof(struct route *))), 0};
    for (size_t i = 0; i < count; i++)
        if (generation->routes[i].states)
            stateful.items[stateful.count++] = &generation->routes[i];
    qsort(stateful.items, stateful.count, sizeof(struct route *), by_settings);
    return stateful;
}

static const struct route *find_previous(const struct stateful_routes *stateful,
                                         const struct route *route)
{
    const struct route **found =
        bsearch(&route, stateful->items, stateful->count, sizeof(struct route *), by_settings);
    return found ? *found : NULL;
}

static const struct route_config *config_of_route(struct generation *generation, size_t index)
{
    const struct server_config *config = generation->config;
    if (index <= config->routes.count)
        return index < config->routes.count ? &config->routes.items[index] : &config->unmatched;
    struct route_config *challenges = must(arena_allocate(&generation->arena, sizeof *challenges));
    *challenges = route_config_unmatched;
    challenges->name = "acme-challenge";
    return challenges;
}

void generation_build_routes(struct generation *generation, const struct generation *running,
                             struct diagnostics *diagnostics)
{
    struct server_config *config = generation->config;
    struct stateful_routes stateful = list_stateful(running);
    NAME_MAP(shared);
    generation->route_count = config->routes.count + 1 + config->acme.is_used;
    generation->routes =
        must(arena_array(&generation->arena, generation->route_count, sizeof(struct route)));
    generation->site.unmatched = &generation->routes[config->routes.count];

    for (size_t i = 0; i < generation->route_count; i++) {
        struct route *route = &generation->routes[i];
        route->config = config_of_route(generation, i);
        route_build(&(struct route_builder){
            .server = config,
            .config = route->config,
            .route = route,
            .previous = find_previous(&stateful, route),
            .arena = &generation->arena,
            .diagnostics = diagnostics,
            .upstreams = generation->upstreams,
            .log = generation->log,
            .exporter = generation->exporter ? trace_exporter_of(generation->exporter) : NULL,
            .cache = generation->cache ? generation->cache->store : NULL,
            .work = &generation->component.work,
            .remote_keys = &generation->remote_keys,
            .shared = &shared,
            .files = &generation->route_files,
            .running_files = running ? &running->route_files : NULL});
    }
    free(stateful.items);
    if (config->acme.is_used) {
        generation->challenge_route = &generation->routes[generation->route_count - 1];
        generation->challenge_route->handler = &http_challenge_handler;
    }
    router_init(&generation->router, config, &generation->arena);
    generation->site.tcp =
        tcp_site_create(config, generation->upstreams, generation->log, &generation->arena);
}

static int unload(struct cleanup *cleanup)
{
    struct generation *generation = CONTAINER_OF(cleanup, struct generation, unload);
    for (size_t i = 0; i < generation->route_count; i++) {
        route_close_metrics(&generation->routes[i]);
        route_release_states(&generation->routes[i]);
        IGNORE(fiber_safepoint());
    }
    free(generation->site.requests);
    return 0;
}

static int load(struct component *component)
{
    struct generation *generation = generation_of(component);
    generation->site.requests =
        must(memory_exclusive(runtime_workers() * sizeof(struct request_count)));
    for (size_t i = 0; i < generation->route_count; i++) {
        route_open_metrics(&generation->routes[i]);
        route_start_states(&generation->routes[i]);
        IGNORE(fiber_safepoint());
    }
    generation->unload = (struct cleanup){.name = "routes", .run = unload};
    return scope_add_cleanup(&component->work->scope, &generation->unload);
}

static bool has_requests(const struct generation *generation)
{
    int64_t sum = 0;
    for (unsigned worker = 0; worker < runtime_workers(); worker++)
        sum += atomic_load_explicit(&generation->site.requests[worker].value, memory_order_acquire);
    return sum > 0;
}

/* The cache's fills go on through a reload, since later requests may be waiting for them. Once the
 * server has stopped they are of no use, and are cancelled. */
static bool has_fills(const struct generation *generation)
{
    return generation->has_stopped && !*generation->has_stopped &&
           atomic_load(&generation->component.work->strands) > 0;
}

/* No listener leads here any more. Once every worker has ended its turn the counts only fall, so a
 * sum that is read piecemeal can only be too high. */
static void drain(struct component *component)
{
    const struct generation *generation = generation_of(component);
    workers_quiesce();
    for (uint64_t pause_ns = MILLISECOND; has_requests(generation) || has_fills(generation);
         pause_ns = MIN(2 * pause_ns, LONGEST_PAUSE_NS))
        IGNORE(fiber_sleep_until(fiber_after(pause_ns)));
}

/* A generation that was never loaded still has its routes' states. */
static void release(struct component *component)
{
    struct generation *generation = generation_of(component);
    for (size_t i = 0; i < generation->route_count; i++)
        route_release_states(&generation->routes[i]);
    tcp_site_release(generation->site.tcp);
    name_map_release(&generation->remote_keys);
    name_map_release(&generation->managed_names);
    acme_account_release(generation->acme_account);
    route_files_release(&generation->route_files);
    arena_release(&generation->arena);
    server_config_free(generation->config);
}

size_t generation_member_limit(const struct server_config *config)
{
    size_t names = 0;
    for (size_t i = 0; i < config->listeners.count; i++)
        names += config->listeners.items[i].tls.acme.names.count;
    return names + 2 * config->listeners.count + config->upstreams.count + config->routes.count + 3;
}

struct generation *generation_create(struct server_config *config)
{
    static const struct component_kind kind = {"routes", load, drain, .release = release};
    struct generation *generation = component_create(&kind, sizeof *generation, NULL);
    struct arena *arena = &generation->arena;
    size_t listeners = config->listeners.count, upstreams = config->upstreams.count;
    generation->site = (struct site){
        .find_route = find_route,
        .trusted_proxies = {config->trusted_proxies.items, config->trusted_proxies.count}};
    generation->config = server_config_share(config);
    generation->bindings = must(arena_array(arena, listeners, sizeof(struct listener_binding)));
    generation->upstreams = must(arena_array(arena, upstreams, sizeof(struct upstream *)));
    generation->members.items =
        must(arena_array(arena, generation_member_limit(config), sizeof(struct component *)));
    return generation;
}
