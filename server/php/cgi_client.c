#include "server/php/cgi_client.h"

#include "http/fastcgi/cgi.h"

static int set_port(struct http_fields *variables, struct arena *arena, const char *name,
                    uint64_t port)
{
    char *digits = arena_allocate(arena, DECIMAL_SIZE);
    return digits ? cgi_set(variables, arena, name, slice_from_number(digits, port)) : -ENOMEM;
}

/* Applications make URLs of it, so it is the port in the client's URL, which a balancer or a
 * container may have mapped to the listener's. */
static uint64_t port_of_url(const struct exchange *exchange)
{
    struct slice authority = exchange->request.authority;
    const char *colon = memrchr(authority.data, ':', authority.size);
    uint64_t port;
    if (colon &&
        slice_to_number(slice_after(authority, (size_t)(colon + 1 - authority.data)), &port))
        return port;
    return exchange->forwarding.secure ? 443 : 80;
}

/* Without a Host, the script would make URLs of the FastCGI server's own address. */
static int supply_host(struct exchange *exchange, struct ip_port destination, struct slice address)
{
    char digits[DECIMAL_SIZE];
    bool is_v6 = destination.ip.family == IP_V6;
    exchange->request.authority =
        destination.ip.family == IP_NONE
            ? SLICE("localhost")
            : ARENA_JOIN(exchange->arena, slice_of(is_v6 ? "[" : ""), address,
                         slice_of(is_v6 ? "]:" : ":"), slice_from_number(digits, destination.port));
    return exchange->request.authority.data ? 0 : -ENOMEM;
}

static int describe_server(struct exchange *exchange, struct http_fields *variables)
{
    struct arena *arena = exchange->arena;
    struct ip_port destination = client_destination(exchange->client);
    char *storage = arena_allocate(arena, IP_TEXT_SIZE);
    if (!storage)
        return -ENOMEM;
    struct slice address = ip_text(&destination.ip, storage);
    if (exchange->request.authority.size == 0)
        TRY(supply_host(exchange, destination, address));
    TRY(cgi_set(variables, arena, "SERVER_ADDR", address));
    TRY(set_port(variables, arena, "SERVER_PORT", port_of_url(exchange)));
    if (exchange->forwarding.secure)
        TRY(cgi_set(variables, arena, "HTTPS", SLICE("on")));
    return cgi_set(variables, arena, "REQUEST_SCHEME",
                   exchange->forwarding.secure ? SLICE("https") : SLICE("http"));
}

static int describe_remote(struct exchange *exchange, struct http_fields *variables)
{
    struct arena *arena = exchange->arena;
    if (exchange->identity && exchange->identity->user.size > 0)
        TRY(cgi_set(variables, arena, "REMOTE_USER", exchange->identity->user));
    TRY(cgi_set(variables, arena, "REMOTE_ADDR", exchange->forwarding.client_text));
    return set_port(variables, arena, "REMOTE_PORT", exchange->forwarding.client.port);
}

struct http_fields *cgi_describe_client(struct exchange *exchange)
{
    struct http_fields *variables = arena_array(exchange->arena, 1, sizeof *variables);
    if (!variables || describe_server(exchange, variables) < 0 ||
        describe_remote(exchange, variables) < 0)
        return NULL;
    exchange->request.cgi_variables = variables;
    return variables;
}

static int on_request(const struct filter *filter, struct exchange *exchange)
{
    (void)filter;
    return cgi_describe_client(exchange) ? FILTER_CONTINUE : -ENOMEM;
}

static bool proxies_to_fastcgi(const struct route_builder *builder)
{
    const struct route_config *route = builder->config;
    const struct upstream_config *upstreams = builder->server->upstreams.items;
    for (size_t i = 0; i < route->split.count; i++)
        if (upstreams[route->split.items[i].upstream_index].protocol == UPSTREAM_FASTCGI)
            return true;
    return route->proxy && upstreams[route->upstream_index].protocol == UPSTREAM_FASTCGI;
}

const struct filter *cgi_client_filter(struct route_builder *builder)
{
    static const struct filter filter = {.on_request = on_request};
    return builder->config->action == ROUTE_PROXY && proxies_to_fastcgi(builder) ? &filter : NULL;
}
