#include "server/tunnel.h"

#include "server/route.h"

struct tunnel {
    tunnel_carrier *carry;
    struct http_call upstream; /* not open where weft itself is the far end */
};

struct direction {
    struct exchange *exchange;
    struct http_channel *from, *to;
};

static struct metric *tunnels_open;

void tunnel_open_gauge(void)
{
    tunnels_open = metric_open(METRIC_TUNNELS_OPEN, NULL);
}

static uint64_t timeout_of(const struct exchange *exchange)
{
    return exchange->route->config->timeouts.tunnel_ns;
}

ssize_t tunnel_read(struct exchange *exchange, struct http_channel *from, struct slice *piece)
{
    return exchange_await_piece(exchange, from, piece, timeout_of(exchange));
}

/* The end of one direction is passed on, and the other carries on. */
static int pump(void *argument)
{
    const struct direction *direction = argument;
    http_set_write_timeout(direction->to, timeout_of(direction->exchange));
    struct slice piece;
    ssize_t size;
    while ((size = tunnel_read(direction->exchange, direction->from, &piece)) > 0)
        TRY(http_write_body(direction->to, piece));
    TRY(size);
    return http_write_end(direction->to, NULL);
}

static int relay_both_ways(struct exchange *exchange)
{
    struct http_channel *upstream = exchange->tunnel->upstream.channel;
    struct direction up = {exchange, exchange->client, upstream},
                     down = {exchange, upstream, exchange->client};
    SCOPE(directions, SCOPE_FAIL_FAST, NEVER);
    TRY(scope_spawn(&directions, "upload", pump, &up, NULL));
    TRY(pump(&down));
    return scope_join(&directions);
}

int tunnel_accept(struct exchange *exchange, struct http_head *response, tunnel_carrier *carry)
{
    struct tunnel *tunnel = arena_array(exchange->arena, 1, sizeof *tunnel);
    if (!tunnel)
        return -ENOMEM;
    TRY(exchange_write_head(exchange, response));
    tunnel->carry = carry;
    exchange->tunnel = tunnel;
    return 0;
}

int tunnel_relay(struct exchange *exchange, struct http_head *response, struct http_call *call)
{
    TRY(tunnel_accept(exchange, response, relay_both_ways));
    http_call_move(&exchange->tunnel->upstream, call);
    return 0;
}

void tunnel_run(struct exchange *exchange)
{
    metric_add(tunnels_open, 1);
    exchange->tunnel->carry(exchange);
    http_call_close(&exchange->tunnel->upstream);
    metric_add(tunnels_open, -1);
}
