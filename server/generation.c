#include "server/generation.h"

#include "base/memory.h"
#include "server/blame.h"
#include "server/connection.h"
#include "server/exchange.h"
#include "server/listener.h"
#include "server/tls_setup.h"

struct generation *generation_prepare(struct server_config *config, struct mistakes *mistakes)
{
    if (!config)
        return NULL;
    struct generation *generation = must(calloc(1, sizeof *generation));
    generation->config = config;
    generation->listener_tls =
        must(arena_array(&config->arena, config->listeners.count, sizeof(struct tls_context *)));
    generation->upstreams =
        must(arena_array(&config->arena, config->upstreams.count, sizeof(struct upstream)));

    for (size_t i = 0; i < config->listeners.count; i++)
        generation->listener_tls[i] = tls_setup_listener(&config->listeners.items[i], mistakes);
    for (size_t i = 0; i < config->upstreams.count; i++)
        upstream_prepare(&generation->upstreams[i], &config->upstreams.items[i], mistakes);
    if (mistakes->count == 0)
        return generation;
    generation_free(generation);
    return NULL;
}

void generation_start(struct generation *generation, struct supervisor *upkeep)
{
    struct server_config *config = generation->config;
    for (size_t i = 0; i < config->upstreams.count; i++)
        upstream_start(&generation->upstreams[i], &config->dns, upkeep);
    generation->routes =
        must(arena_array(&config->arena, config->routes.count, sizeof(struct route)));
    for (size_t i = 0; i < config->routes.count; i++)
        route_init(&generation->routes[i], &config->routes.items[i], generation->upstreams);
    route_init_unmatched(&generation->unmatched);
    router_init(&generation->router, config);
}

void generation_stop(struct generation *generation)
{
    route_destroy(&generation->unmatched);
    for (size_t i = 0; i < generation->config->routes.count; i++)
        route_destroy(&generation->routes[i]);
    for (size_t i = 0; i < generation->config->upstreams.count; i++)
        upstream_stop(&generation->upstreams[i]);
}

void generation_free(struct generation *generation)
{
    for (size_t i = 0; i < generation->config->listeners.count; i++)
        tls_context_free(generation->listener_tls[i]);
    for (size_t i = 0; i < generation->config->upstreams.count; i++)
        upstream_free(&generation->upstreams[i]);
    server_config_free(generation->config);
    free(generation);
}

struct route *generation_route(struct generation *generation, struct exchange *exchange)
{
    if (generation->router.first_takes_all)
        return generation->routes;
    struct route_query query = {&exchange->request, exchange->connection->listener->index,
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
