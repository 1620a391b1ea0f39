#include "server/proxy/retry.h"

#include "base/backoff.h"
#include "base/thread.h"
#include "net/proxy_protocol.h"
#include "server/overload/retry_budget.h"
#include "server/request/route.h"

/* A server that closes its connections after a few requests turns a request away many times. */
enum { REFUSAL_LIMIT = 6, UNPROCESSED_LIMIT = 200, BACKOFF_GROWTH = 16 };

static int make_proxy_protocol_header(struct exchange *exchange, unsigned version,
                                      struct slice *header)
{
    char *storage = arena_allocate(exchange->arena, PROXY_HEADER_SIZE);
    if (!storage)
        return -ENOMEM;
    *header = proxy_header_format(version, exchange->forwarding.client,
                                  client_destination(exchange->client), storage);
    return 0;
}

int retry_begin(struct retry *retry, struct proxy_request *request)
{
    struct exchange *exchange = request->exchange;
    bool repeatable = replay_buffer_is_whole(request->body) &&
                      http_method_is_idempotent(exchange->request.method);
    *retry = (struct retry){
        .request = request,
        .options = {.arena = exchange->arena,
                    .upgrades = exchange->request.upgrades,
                    .reuse = repeatable ? HTTP_REUSE_FREELY : HTTP_REUSE_CHECKED},
    };
    enum proxy_protocol_version version = request->upstream->config->proxy_protocol;
    return version == PROXY_PROTOCOL_OFF
               ? 0
               : make_proxy_protocol_header(exchange, version, &retry->options.proxy_header);
}

static bool reached_no_server(const struct proxy_attempt *attempt)
{
    return attempt->server && !attempt->sent;
}

static bool was_not_processed(const struct proxy_attempt *attempt)
{
    return reached_no_server(attempt) || attempt->call_failure == HTTP_CALL_UNPROCESSED ||
           attempt->call_failure == HTTP_CALL_REFUSED;
}

/* These add nothing to any server's work, so they need no `retries` and cost no budget. */
static bool is_free(struct retry *retry, const struct proxy_attempt *attempt)
{
    if (attempt->call_failure == HTTP_CALL_UNPROCESSED)
        return retry->unprocessed++ < UNPROCESSED_LIMIT;
    if (attempt->call_failure == HTTP_CALL_STALE && retry->options.reuse != HTTP_REUSE_NEVER) {
        retry->options.reuse = HTTP_REUSE_NEVER;
        return true;
    }
    balance_context_avoid(retry->request->balancing, attempt->server);
    /* A server that is dying may accept one more connection, and drop that too. */
    if (retry->options.reuse == HTTP_REUSE_NEVER &&
        attempt->failure == FAILURE_CONNECTION_TERMINATED && !retry->has_moved_on) {
        retry->has_moved_on = true;
        if (upstream_count_servers(retry->request->upstream) > 1)
            return true;
    }
    if (attempt->call_failure == HTTP_CALL_REFUSED && retry->refusals < REFUSAL_LIMIT) {
        retry->pause_ns = (MILLISECOND << 2 * retry->refusals++) - MILLISECOND;
        return true;
    }
    size_t servers = upstream_count_servers(retry->request->upstream);
    return reached_no_server(attempt) && ++retry->unreached < MIN(servers, AVOIDED_LIMIT);
}

static bool meets(const struct proxy_attempt *attempt, unsigned condition)
{
    enum failure failure = attempt->failure;
    switch (condition) {
    case RETRY_ON_CONNECT:
        return failure && was_not_processed(attempt);
    case RETRY_ON_RESET:
        return failure == FAILURE_CONNECTION_TERMINATED || failure == FAILURE_RESPONSE_INCOMPLETE;
    case RETRY_ON_TIMEOUT:
        return failure == FAILURE_RESPONSE_TIMEOUT || failure == FAILURE_WRITE_TIMEOUT ||
               failure == FAILURE_CONNECTION_TIMEOUT;
    case RETRY_ON_5XX:
        return !failure && attempt->response.status >= 500;
    default:
        return !failure && attempt->response.status == condition;
    }
}

static bool is_configured(const struct retries_config *config, const struct proxy_attempt *attempt)
{
    for (size_t i = 0; i < config->when.count; i++)
        if (meets(attempt, config->when.items[i]))
            return true;
    return false;
}

bool retry_afford(struct upstream *upstream)
{
    bool affordable = retry_budget_spend(upstream->budget, fiber_now());
    metric_add(upstream->counters[UPSTREAM_OVER_BUDGET], !affordable);
    return affordable;
}

static bool is_paid_for(struct retry *retry, const struct proxy_attempt *attempt)
{
    const struct retries_config *config = &retry->request->exchange->route->config->retries;
    if (retry->retries + 1 >= config->attempts || !is_configured(config, attempt))
        return false;
    struct backoff backoff = {config->backoff_ns,
                              BACKOFF_GROWTH * MIN(config->backoff_ns, NEVER / BACKOFF_GROWTH), 2,
                              JITTER_AROUND};
    uint64_t pause_ns = backoff_ns(&backoff, retry->retries, thread_random());
    /* The failure that is in hand says more than a deadline that passes during the pause. */
    if (clock_after(pause_ns, MILLISECOND) >=
            clock_between(fiber_now(), attempt->scope.deadline_ns) ||
        !retry_afford(retry->request->upstream))
        return false;
    retry->pause_ns = pause_ns;
    retry->retries++;
    return true;
}

bool retry_wanted(struct retry *retry, const struct proxy_attempt *attempt)
{
    const struct exchange *exchange = retry->request->exchange;
    if (!attempt->failure && LIKELY(!attempt->answered_ns || attempt->response.status < 400))
        return false;
    bool is_safe =
        was_not_processed(attempt) || http_method_is_idempotent(exchange->request.method);
    if (!is_safe || !attempt->server || exchange->outcome.failure || retry->request->body->lost)
        return false;
    retry->pause_ns = 0;
    bool wanted = is_free(retry, attempt) || is_paid_for(retry, attempt);
    metric_add(retry->request->upstream->counters[UPSTREAM_RETRIES], wanted);
    return wanted;
}

int retry_back_off(struct retry *retry, struct timing *timing)
{
    uint64_t began_ns = fiber_now();
    int result =
        retry->pause_ns > 0 ? fiber_sleep_until(clock_after(began_ns, retry->pause_ns)) : 0;
    timing->queue_ns += clock_between(began_ns, fiber_now());
    return result;
}
