#include "server/proxy/relay.h"

#include "server/proxy/response_buffer.h"
#include "server/request/tunnel.h"

/* It counts as a request of its server, and holds nothing else. */
struct proxy_tunnel {
    struct tunnel tunnel;
    struct server_handle *server;
    struct http_call call;
};

static void carry(struct tunnel *tunnel, struct exchange *exchange)
{
    struct proxy_tunnel *own = CONTAINER_OF(tunnel, struct proxy_tunnel, tunnel);
    tunnel_relay(exchange, own->call.channel);
    http_call_close(&own->call);
    own->server->tunnels--;
    server_handle_release(own->server);
}

static int become_tunnel(struct proxy_attempt *attempt, struct http_head *response)
{
    struct proxy_tunnel *tunnel = arena_allocate(attempt->exchange->arena, sizeof *tunnel);
    if (!tunnel)
        return -ENOMEM;
    tunnel->tunnel.carry = carry;
    TRY(tunnel_accept(attempt->exchange, response, &tunnel->tunnel));
    http_call_move(&tunnel->call, &attempt->call);
    tunnel->server = server_handle_share(attempt->server->handle);
    tunnel->server->tunnels++;
    return 0;
}

/* An upload that still moves would have to count as progress, so this waits for that to end. */
static int splice_body(struct exchange *exchange, struct proxy_attempt *attempt)
{
    struct h1_splice splice;
    if (attempt->request_ended_ns == NEVER || exchange_has_writer(exchange) ||
        !h1_splice_open(&splice, attempt->call.channel, exchange->channel))
        return 0;
    ssize_t result = 0;
    while (result >= 0 && splice.remaining > 0 &&
           (result = attempt_splice_body(attempt, &splice)) >= 0)
        result = exchange_write_spliced(exchange, &splice, (size_t)result);
    h1_splice_close(&splice);
    return (int)result;
}

static int relay_through_buffer(struct proxy_attempt *attempt, const struct http_head *response)
{
    struct response_buffer *buffer = attempt->request->response;
    TRY(response_buffer_begin(buffer, response));
    for (struct slice piece; !attempt->done;) {
        ssize_t size = attempt_await_piece(attempt, &piece);
        TRY(size);
        if (size > 0)
            TRY(response_buffer_add(buffer, piece));
    }
    response_buffer_end(buffer, &attempt->call.channel->trailers);
    attempt_finish_upload(attempt);
    return 0;
}

static int relay_body(struct proxy_attempt *attempt)
{
    struct exchange *exchange = attempt->exchange;
    struct http_fields *trailers = &attempt->call.channel->trailers;
    for (struct slice piece; !attempt->done;) {
        ssize_t size = attempt_read_body(attempt, &piece);
        TRY(size);
        if (size > 0 && attempt->done && trailers->count == 0)
            return exchange_write_last(exchange, piece);
        if (size > 0)
            TRY(exchange_write_body(exchange, piece));
        /* Reading on would open the stream's window, and hold a backlog behind the client's. */
        if (!attempt->done && http_version_is_multiplexed(attempt->response.version))
            TRY(exchange_drain(exchange));
        if (!attempt->done)
            TRY(splice_body(exchange, attempt));
    }
    return exchange_write_end(exchange, trailers);
}

int relay_response(struct proxy_attempt *attempt)
{
    struct exchange *exchange = attempt->exchange;
    struct http_head response = attempt->response;
    response.closes = false;
    const struct response_buffer *buffer = attempt->request->response;
    if (UNLIKELY(buffer) && buffer_policy_takes_response(buffer->spool.policy, &response))
        return relay_through_buffer(attempt, &response);
    if (response.upgrades)
        return become_tunnel(attempt, &response);
    TRY(exchange_write_head(exchange, &response));
    TRY(relay_body(attempt));
    attempt_finish_upload(attempt);
    return 0;
}
