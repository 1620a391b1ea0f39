#include "server/generation.h"

#include "base/memory.h"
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

/* "/api" matches "/api" and "/api/users", and not "/apiary". */
static bool has_prefix(struct slice target, struct slice prefix)
{
    struct slice path = slice_split(&target, '?');
    return slice_starts_with(path, prefix) &&
           (path.size == prefix.size || prefix.data[prefix.size - 1] == '/' ||
            path.data[prefix.size] == '/');
}

static bool has_host(struct slice authority, struct slice wanted)
{
    struct slice host = http_authority_host(authority);
    if (slice_starts_with(host, SLICE("[")))
        host = (struct slice){host.data + 1, host.size - 2};
    return slice_equals_ignoring_case(host, wanted);
}

static bool matches(const struct match_config *match, const struct exchange *exchange)
{
    return (!match->listener || match->listener_index == exchange->connection->listener->index) &&
           (!match->host || has_host(exchange->request.authority, slice_of(match->host))) &&
           (!match->prefix || has_prefix(exchange->request.target, slice_of(match->prefix)));
}

struct route *generation_route(struct generation *generation, const struct exchange *exchange)
{
    for (size_t i = 0; i < generation->config->routes.count; i++)
        if (matches(&generation->routes[i].config->match, exchange))
            return &generation->routes[i];
    return &generation->unmatched;
}
