#include "config/server/loops.h"

static bool is_loopback(const struct location *server)
{
    return server->kind == HOST_LOCALHOST || strcmp(server->host, "127.0.0.1") == 0 ||
           strcmp(server->host, "::1") == 0;
}

static bool reaches(const struct location *server, const struct listener_config *listener)
{
    return !listener->tcp.enabled &&
           (is_loopback(server) ? location_overlaps(server, &listener->address)
                                : location_equals(server, &listener->address));
}

/* An earlier route may take a request that comes back on another listener, or with another path. */
static bool would_take_again(const struct server_config *config, const struct route_config *route)
{
    bool changes_path = route->replace_prefix || GIVEN(route, rewrite);
    return route == config->routes.items || (config->listeners.count == 1 && !changes_path);
}

static void check_upstream(const struct server_config *config,
                           const struct upstream_config *upstream, struct diagnostics *diagnostics)
{
    for (size_t i = 0; i < upstream->servers.count; i++) {
        const struct upstream_server_config *server = &upstream->servers.items[i];
        for (size_t j = 0; j < config->listeners.count; j++)
            if (reaches(&server->url.location, &config->listeners.items[j]))
                diagnostics_warning(diagnostics, server->section.position,
                                    "weft itself listens on %s, so it would send each request back "
                                    "to itself; listen on another port than the application's",
                                    location_format(&server->url.location).text);
    }
}

/* The first route with no `match` hides all that follow. */
void loops_warn(const struct server_config *config, struct diagnostics *diagnostics)
{
    for (size_t i = 0; i < config->routes.count; i++) {
        const struct route_config *route = &config->routes.items[i];
        if (GIVEN(route, match))
            continue;
        if (route->proxy && would_take_again(config, route))
            check_upstream(config, &config->upstreams.items[route->upstream_index], diagnostics);
        return;
    }
}
