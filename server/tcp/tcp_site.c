#include "server/tcp/tcp_site.h"

#include "base/memory.h"

static struct tcp_metrics *open_metrics(const char *listener, const char *upstream)
{
    struct tcp_metrics *metrics = must(malloc(sizeof *metrics));
    *metrics = (struct tcp_metrics){
        .holders = 1,
        .connections = METRIC_OPEN(METRIC_TCP_CONNECTIONS, listener, upstream),
        .open = METRIC_OPEN(METRIC_TCP_CONNECTIONS_OPEN, listener, upstream),
        .errors = METRIC_OPEN(METRIC_TCP_ERRORS, listener, upstream),
        .received = METRIC_OPEN(METRIC_TCP_RECEIVED, listener, upstream),
        .sent = METRIC_OPEN(METRIC_TCP_SENT, listener, upstream),
    };
    return metrics;
}

struct tcp_metrics *tcp_metrics_share(struct tcp_metrics *metrics)
{
    metrics->holders++;
    return metrics;
}

void tcp_metrics_release(struct tcp_metrics *metrics)
{
    if (--metrics->holders > 0)
        return;
    metric_close(metrics->connections);
    metric_close(metrics->open);
    metric_close(metrics->errors);
    metric_close(metrics->received);
    metric_close(metrics->sent);
    free(metrics);
}

static struct tcp_route *build_routes(const struct listener_config *listener,
                                      struct upstream *const *upstreams, struct arena *arena)
{
    const struct tcp_config *tcp = &listener->tcp;
    struct tcp_route *routes = must(arena_array(arena, tcp->names.count + 1, sizeof *routes));
    for (size_t i = 0; i < tcp->names.count; i++) {
        routes[i].upstream = upstreams[tcp->names.items[i].upstream_index];
        routes[i].metrics = open_metrics(listener->name, tcp->names.items[i].upstream);
    }
    struct tcp_route *rest = &routes[tcp->names.count];
    rest->upstream = tcp->default_upstream ? upstreams[tcp->default_index] : NULL;
    rest->metrics = open_metrics(listener->name, tcp->default_upstream ?: "");
    return routes;
}

struct tcp_site *tcp_site_create(struct server_config *config, struct upstream *const *upstreams,
                                 struct access_log *log, struct arena *arena)
{
    const struct route_config logged = {.access_log = true};
    struct tcp_site *site = must(arena_allocate(arena, sizeof *site));
    *site = (struct tcp_site){
        .config = config,
        .routes = must(arena_array(arena, config->listeners.count, sizeof(struct tcp_route *))),
        .log =
            access_log_filter(&(struct route_builder){config, &logged, .arena = arena, .log = log}),
    };
    for (size_t i = 0; i < config->listeners.count; i++)
        if (config->listeners.items[i].tcp.enabled)
            site->routes[i] = build_routes(&config->listeners.items[i], upstreams, arena);
    return site;
}

void tcp_site_release(struct tcp_site *site)
{
    for (size_t i = 0; site && i < site->config->listeners.count; i++) {
        size_t count = site->routes[i] ? site->config->listeners.items[i].tcp.names.count + 1 : 0;
        for (size_t route = 0; route < count; route++)
            tcp_metrics_release(site->routes[i][route].metrics);
    }
}

struct tcp_route *tcp_site_find_route(const struct tcp_site *site, size_t listener_index,
                                      struct slice name)
{
    const struct tcp_config *tcp = &site->config->listeners.items[listener_index].tcp;
    const struct tcp_name_config *found = tcp_config_find_name(tcp, name);
    size_t index = found ? (size_t)(found - tcp->names.items) : tcp->names.count;
    return &site->routes[listener_index][index];
}
