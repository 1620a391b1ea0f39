#include "server/proxy.h"

#include "base/log.h"
#include "server/attempt.h"
#include "server/rewrite.h"
#include "server/route.h"
#include "server/tunnel.h"

/* A server that closes its connections after a few requests turns a request away many times. */
enum { REFUSAL_LIMIT = 6, GOODBYE_LIMIT = 200 };

/* What sending a request again may still be worth. */
struct retry {
    struct upstream_server *server; /* leased */
    bool moves_on;                  /* the next attempt needs another */
    size_t unreached;               /* servers that could not be connected to */
    unsigned refusals, goodbyes;
    uint64_t pause_ns; /* before the next attempt */
    struct http_call_options options;
};

static struct retry retry_begin(struct exchange *exchange, const struct replay *body)
{
    bool repeatable = http_method_is_idempotent(exchange->request.method) && replay_is_whole(body);
    return (struct retry){
        .moves_on = true,
        .options = {.arena = exchange->arena,
                    .upgrades = exchange->request.upgrades,
                    .reuse = repeatable ? HTTP_REUSE_FREELY : HTTP_REUSE_CHECKED},
    };
}

static void retry_end(struct retry *retry)
{
    if (retry->server)
        upstream_server_release(retry->server);
}

/* Leaves `retry` with the server and the options for the next attempt. */
static int retry_prepare(struct retry *retry, struct exchange *exchange)
{
    if (retry->pause_ns > 0)
        TRY(fiber_sleep_until(fiber_after(retry->pause_ns)));
    retry->options.connect_until_ns = fiber_after(exchange->route->config->timeouts.connect_ns);
    if (!retry->moves_on)
        return 0;
    retry->moves_on = false;
    int result = upstream_pick(exchange->upstream, &retry->server, retry->options.connect_until_ns);
    if (result == -ERROR_DNS || result == -ETIME)
        return exchange_fail(exchange, FAILURE_DNS,
                             result == -ETIME ? "No name server has answered yet" : NULL);
    return result;
}

/* Only where that is certainly safe: the request reached no server, the server says that it did not
 * process it, or it is idempotent and a reused connection died under it. */
static bool retry_wanted(struct retry *retry, const struct attempt *attempt)
{
    const struct exchange *exchange = attempt->exchange;
    if (!attempt->failure || exchange->failure || attempt->body->lost)
        return false;
    if (attempt->error == -ERROR_GOING_AWAY)
        return retry->goodbyes++ < GOODBYE_LIMIT;
    if (attempt->error == -ERROR_REFUSED) {
        retry->pause_ns = (MILLISECOND << 2 * retry->refusals) - MILLISECOND;
        retry->moves_on = true;
        return retry->refusals++ < REFUSAL_LIMIT;
    }
    if (attempt->stale && retry->options.reuse != HTTP_REUSE_NEVER &&
        http_method_is_idempotent(exchange->request.method)) {
        retry->options.reuse = HTTP_REUSE_NEVER;
        return true;
    }
    retry->moves_on = true;
    return !attempt->sent && ++retry->unreached < upstream_count_servers(exchange->upstream);
}

static int relay_response(struct exchange *exchange, struct attempt *attempt)
{
    struct http_head response = attempt->response;
    response.closes = false;
    if (response.upgrades)
        return tunnel_relay(exchange, &response, &attempt->call);
    TRY(exchange_write_head(exchange, &response));
    for (struct slice piece; !attempt->done;) {
        ssize_t size = attempt_read_body(attempt, &piece);
        TRY(size);
        if (size > 0)
            TRY(exchange_write_body(exchange, piece));
    }
    TRY(exchange_write_end(exchange, &attempt->call.channel->trailers));
    attempt_finish_upload(attempt);
    return 0;
}

static int give_up(struct exchange *exchange, const struct attempt *attempt, int error)
{
    if (!attempt->failure)
        return error;
    log_warning_limited("route %s, server %s: %s%s%s", exchange->route->config->name,
                        attempt->server->name.text, failure_info(attempt->failure)->meaning,
                        attempt->cause ? ": " : "", attempt->cause ? attempt->cause : "");
    return exchange_fail(exchange, attempt->failure, attempt->cause);
}

/* Tries servers until one gives a head worth relaying. */
int proxy_request(struct exchange *exchange)
{
    REPLAY(body, exchange);
    TRY(replay_gather(&body));
    TRY(forwarding_add_to_request(exchange));
    TRY(rewrite_request(exchange));

    AT_EXIT(retry_end) struct retry retry = retry_begin(exchange, &body);
    enum preamble version = exchange->upstream->config->proxy_protocol;
    if (version != PREAMBLE_OFF)
        TRY(forwarding_preamble(exchange, version, &retry.options.preamble));
    for (;;) {
        TRY(retry_prepare(&retry, exchange));
        ATTEMPT(attempt, &body, retry.server);

        int result = attempt_await_head(&attempt, &retry.options);
        if (result == 0)
            result = relay_response(exchange, &attempt);
        else if (retry_wanted(&retry, &attempt))
            continue;
        return result < 0 ? give_up(exchange, &attempt, result) : 0;
    }
}
