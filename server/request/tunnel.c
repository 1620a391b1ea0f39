#include "server/request/tunnel.h"

#include "http/websocket.h"
#include "server/request/request_scope.h"
#include "server/request/route.h"

/* For the frame under way, the Close frame and the peer's answer together. */
#define CLOSING_LIMIT_NS SECOND

/* A channel takes a piece this small whole, so a cancel cannot leave it half written. */
enum { FRAMES_PIECE_SIZE = 16 << 10 };

struct direction {
    struct exchange *exchange;
    struct http_channel *from, *to;
    struct slice unsent;            /* of what was read last */
    struct websocket_frames frames; /* of what has been written */
};

static struct metric *tunnels_open;

void tunnel_open_gauge(void)
{
    tunnels_open = metric_open(METRIC_TUNNELS_OPEN, NULL);
}

ssize_t tunnel_read(struct exchange *exchange, struct http_channel *from, struct slice *piece)
{
    return exchange_await_piece(exchange, from, piece, exchange->tunnel->timeout_ns);
}

/* Returns how much is unsent, which is 0 only at the end. */
static ssize_t refill(struct direction *direction)
{
    if (direction->unsent.size > 0)
        return (ssize_t)direction->unsent.size;
    struct slice piece;
    ssize_t size = tunnel_read(direction->exchange, direction->from, &piece);
    if (size > 0)
        direction->unsent = piece;
    return size;
}

static int pass_on(struct direction *direction, size_t size)
{
    struct slice piece = slice_first(direction->unsent, size);
    direction->unsent = slice_after(direction->unsent, size);
    return http_write_body(direction->to, piece);
}

static int pass_frames_on(struct direction *direction)
{
    struct slice piece = slice_first(direction->unsent, FRAMES_PIECE_SIZE);
    for (size_t taken = 0; taken < piece.size;)
        taken += websocket_take_frame(&direction->frames, slice_after(piece, taken));
    return pass_on(direction, piece.size);
}

/* A receiver that has gone may have had last words, which the other direction still delivers. */
static int copy(struct direction *direction)
{
    bool is_websocket = direction->exchange->tunnel->is_websocket;
    int written = 0;
    while (written == 0 && !direction->to->write_ended) {
        ssize_t size = refill(direction);
        TRY(size);
        written = size == 0      ? http_write_end(direction->to, NULL)
                  : is_websocket ? pass_frames_on(direction)
                                 : pass_on(direction, (size_t)size);
    }
    return written == -EPIPE || written == -ECONNRESET || written == -ENOTCONN ? 0 : written;
}

static int finish_frame(struct direction *direction)
{
    while (!websocket_is_between_frames(&direction->frames)) {
        ssize_t size = refill(direction);
        if (size <= 0)
            return size < 0 ? (int)size : -ERROR_TRUNCATED;
        TRY(pass_on(direction, websocket_take_frame(&direction->frames, direction->unsent)));
    }
    return 0;
}

static int send_close(struct direction *direction)
{
    char storage[WEBSOCKET_CLOSE_LIMIT];
    enum websocket_sender sender =
        direction->to == direction->exchange->channel ? WEBSOCKET_SERVER : WEBSOCKET_CLIENT;
    TRY(finish_frame(direction));
    if (!direction->frames.has_closed)
        TRY(http_write_body(direction->to,
                            websocket_close_frame(storage, sender, WEBSOCKET_GOING_AWAY)));
    return http_write_end(direction->to, NULL);
}

/* Closing with the peer's own Close frame unread would send a reset. */
static void close_if_going_away(struct direction *direction)
{
    if (scope_current()->reason != CANCEL_SHUTDOWN || !direction->exchange->tunnel->is_websocket)
        return;
    SHIELD(closing);
    SCOPE(limit, SCOPE_SUPERVISE, fiber_after(CLOSING_LIMIT_NS));
    IGNORE(send_close(direction));
    for (struct slice piece; http_read_body(direction->from, &piece, NEVER) > 0;) {
    }
    IGNORE(http_drain(direction->to));
}

void tunnel_close_if_going_away(struct exchange *exchange)
{
    close_if_going_away(&(struct direction){
        .exchange = exchange, .from = exchange->channel, .to = exchange->channel});
}

/* A client that abandons its stream, as a browser does with a page, may have sent a Close frame
 * just before. What has arrived still goes to the server. */
static void deliver_if_client_left(struct direction *direction)
{
    if (scope_current()->reason != CANCEL_PEER_LEFT || !direction->exchange->tunnel->is_websocket ||
        direction->from != direction->exchange->channel)
        return;
    SHIELD(delivering);
    SCOPE(limit, SCOPE_SUPERVISE, fiber_after(CLOSING_LIMIT_NS));
    IGNORE(copy(direction));
    IGNORE(http_drain(direction->to));
}

/* The end of one direction is passed on, and the other carries on. */
static int relay_direction(void *argument)
{
    struct direction *direction = argument;
    http_set_write_timeout(direction->to, direction->exchange->tunnel->timeout_ns);
    int result = copy(direction);
    if (result == -ECANCELED)
        close_if_going_away(direction);
    if (result < 0)
        deliver_if_client_left(direction);
    return result;
}

void tunnel_relay(struct exchange *exchange, struct http_channel *other)
{
    struct direction up = {.exchange = exchange, .from = exchange->channel, .to = other},
                     down = {.exchange = exchange, .from = other, .to = exchange->channel};
    SCOPE(directions, SCOPE_FAIL_FAST, NEVER);
    if (scope_spawn(&directions, "upload", relay_direction, &up, NULL) == 0 &&
        relay_direction(&down) == 0)
        IGNORE(scope_join(&directions));
}

static int keep_name(struct exchange *exchange, const char **name)
{
    char *copy = *name ? arena_string(exchange->arena, slice_of(*name)) : NULL;
    if (*name && !copy)
        return -ENOMEM;
    *name = copy;
    return 0;
}

int tunnel_accept(struct exchange *exchange, struct http_head *response, struct tunnel *tunnel)
{
    TRY(keep_name(exchange, &exchange->outcome.route_name));
    TRY(keep_name(exchange, &exchange->outcome.upstream_name));
    TRY(exchange_write_head(exchange, response));
    tunnel->timeout_ns = exchange->route->config->timeouts.tunnel_ns;
    tunnel->is_websocket = http_is_websocket(response);
    exchange->tunnel = tunnel;
    return 0;
}

void tunnel_run(struct exchange *exchange)
{
    exchange->route = NULL;
    REQUEST_SCOPE(scope, exchange, NEVER);
    metric_add(tunnels_open, 1);
    exchange->tunnel->carry(exchange->tunnel, exchange);
    metric_add(tunnels_open, -1);
}
