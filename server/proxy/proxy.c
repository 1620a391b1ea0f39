#include "server/proxy/proxy.h"

#include "base/thread.h"
#include "server/overload/retry_budget.h"
#include "server/proxy/failed_attempts.h"
#include "server/proxy/hedging.h"
#include "server/proxy/request_buffer.h"
#include "server/proxy/response_buffer.h"
#include "server/proxy/split.h"
#include "server/variable/hash_key.h"
#include "server/variable/tenant.h"

struct proxy {
    struct handler handler;
    struct upstream *const *upstreams; /* all that the configuration has */
    struct hedge *const *hedge;        /* NULL if the route does not hedge */
    struct failed_attempts_log *log;
    const struct buffer_policy *buffering; /* for each share; NULL if the route never buffers */
    const struct mirror *mirror;           /* NULL for none */
};

struct proxy_choice proxy_choose(const struct handler *handler, struct exchange *exchange)
{
    if (LIKELY(exchange->route->config->split.count == 0))
        return (struct proxy_choice){0};
    return (struct proxy_choice){
        .share = split_choose(((const struct proxy *)handler)->upstreams, exchange)};
}

static struct upstream *upstream_of(const struct proxy *proxy, const struct route_config *config,
                                    size_t share)
{
    return proxy->upstreams[config->split.count > 0 ? config->split.items[share].upstream_index
                                                    : config->upstream_index];
}

static int read_keys(const struct upstream_config *config, struct exchange *exchange,
                     struct proxy_choice *choice)
{
    if (UNLIKELY(config->queue.fair.enabled))
        TRY(tenant_read(&config->queue.fair, exchange, &choice->tenant));
    return hash_key_read(&config->hash, exchange, &choice->hash_key);
}

int proxy_read_hash_key(const struct handler *handler, struct exchange *exchange,
                        struct proxy_choice *choice)
{
    const struct upstream *upstream =
        upstream_of((const struct proxy *)handler, exchange->route->config, choice->share);
    return read_keys(upstream->config, exchange, choice);
}

static int run_attempts(const struct proxy *proxy, struct attempt_chain *chain)
{
    struct proxy_request *request = chain->request;
    struct exchange *exchange = request->exchange;
    TRY(replay_buffer_gather(request->body));
    retry_budget_earn(request->upstream->budget, thread_index());
    return proxy->hedge && hedging_is_safe(exchange) ? hedging_run(chain, *proxy->hedge)
                                                     : attempt_chain_run(chain);
}

/* The body is released as soon as no attempt needs it, however long the response then takes. */
static int run_with_buffered_request(const struct proxy *proxy, struct attempt_chain *chain,
                                     const struct buffer_policy *policy)
{
    struct proxy_request *request = chain->request;
    uint64_t limit = buffer_policy_request_limit(policy, &request->exchange->request);
    if (limit == 0)
        return run_attempts(proxy, chain);

    AT_EXIT(spool_release) struct spool spool = spool_of(policy);
    uint64_t began_ns = fiber_now();
    TRY(request_buffer_fill(&spool, request->body, limit));
    request->receiving_ns = clock_between(began_ns, fiber_now());
    request->body->spool = &spool;
    int result = run_attempts(proxy, chain);
    request->body->spool = NULL;
    return result;
}

static int run_buffered(const struct proxy *proxy, struct attempt_chain *chain,
                        const struct buffer_policy *policy)
{
    RESPONSE_BUFFER(response, chain->request->exchange, policy);
    chain->request->response = &response;
    int result = run_with_buffered_request(proxy, chain, policy);
    chain->request->response = NULL;
    return response_buffer_finish(&response, result);
}

/* An HTTP/1 server cannot say that it has not acted on a request. So one that is not idempotent is
 * never sent twice, and a long body need not be kept. */
static size_t replay_limit(const struct upstream_config *upstream, const struct http_head *request)
{
    bool is_sent_once = request->has_body && request->has_length &&
                        upstream->protocol == UPSTREAM_HTTP1 &&
                        !http_method_is_idempotent(request->method);
    return is_sent_once ? BUFFER_SMALL : REPLAY_LIMIT;
}

int proxy_serve(const struct handler *handler, struct exchange *exchange,
                struct proxy_choice choice)
{
    const struct proxy *proxy = (const struct proxy *)handler;
    struct upstream *upstream = upstream_of(proxy, exchange->route->config, choice.share);
    if (!choice.hash_key.data)
        TRY(read_keys(upstream->config, exchange, &choice));
    exchange->outcome.upstream_name = upstream->config->name;

    REPLAY_BUFFER(body, exchange, replay_limit(upstream->config, &exchange->request));
    if (UNLIKELY(proxy->mirror))
        body.copy = mirror_begin(proxy->mirror, exchange);
    struct balance_context balancing;
    balance_context_init(&balancing, choice.hash_key);
    struct proxy_request request = {exchange, upstream, &body, .balancing = &balancing,
                                    .tenant = choice.tenant};
    struct attempt_chain chain = {.request = &request, .timing = &exchange->outcome.timing};
    int result = proxy->buffering ? run_buffered(proxy, &chain, &proxy->buffering[choice.share])
                                  : run_attempts(proxy, &chain);
    if (UNLIKELY(body.copy))
        mirror_end(body.copy, exchange, result == -ETIMEDOUT ? FAILURE_DEADLINE : chain.failure);
    if (UNLIKELY(exchange->outcome.failed_attempts.count > 0))
        failed_attempts_log(proxy->log, &exchange->outcome, result == 0);
    return result < 0 && chain.failure ? exchange_fail(exchange, chain.failure, chain.cause)
                                       : result;
}

static int serve(const struct handler *handler, struct exchange *exchange)
{
    return proxy_serve(handler, exchange, proxy_choose(handler, exchange));
}

static void start_hedge(void *state, const struct route_config *config)
{
    *(struct hedge **)state = hedge_create(&config->hedge);
}

static void stop_hedge(void *state)
{
    hedge_destroy(*(struct hedge **)state);
}

const struct handler *proxy_handler(struct route_builder *builder)
{
    static const struct route_state_type hedge_type = {sizeof(struct hedge *), start_hedge,
                                                       stop_hedge};
    const struct hedge_config *hedge = &builder->config->hedge;
    bool hedges = hedge->delay_ns > 0 || hedge->quantile > 0;
    return &ROUTE_NEW(builder, struct proxy, {serve}, builder->upstreams,
                      hedges ? route_builder_state(builder, &hedge_type) : NULL,
                      ROUTE_NEW(builder, struct failed_attempts_log, .failures = {0}),
                      buffer_policies_build(builder), mirror_build(builder))
                ->handler;
}
