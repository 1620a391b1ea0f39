#include "server/proxy/proxy.h"

#include "base/thread.h"
#include "server/overload/retry_budget.h"
#include "server/proxy/failed_attempts.h"
#include "server/proxy/hedging.h"
#include "server/request/variable.h"

struct proxy {
    struct handler handler;
    struct upstream *const *upstreams; /* all that the configuration has */
    struct hedge *const *hedge;        /* NULL if the route does not hedge */
    struct failed_attempts_log *log;
};

/* A split draws one by weight. */
static struct upstream *choose_upstream(const struct proxy *proxy,
                                        const struct route_config *config)
{
    if (LIKELY(config->split.count == 0))
        return proxy->upstreams[config->upstream_index];
    const struct share_config *share = config->split.items;
    uint64_t draw = random_below(thread_random(), config->total_weight);
    for (; draw >= share->weight; share++)
        draw -= share->weight;
    return proxy->upstreams[share->upstream_index];
}

/* Empty for none. The clients of a Unix socket have no addresses to tell them apart. */
static int read_hash_key(const struct hash_config *hash, struct exchange *exchange,
                         struct slice *key)
{
    *key = SLICE("");
    if (LIKELY(!hash->enabled) ||
        (hash->key.kind == VARIABLE_CLIENT_IP && exchange->forwarding.client.ip.family == IP_NONE))
        return 0;
    return variable_read(&hash->key, exchange, &exchange->request, key);
}

static int serve(const struct handler *handler, struct exchange *exchange)
{
    const struct proxy *proxy = (const struct proxy *)handler;
    struct upstream *upstream = choose_upstream(proxy, exchange->route->config);
    exchange->outcome.upstream_name = upstream->config->name;

    REPLAY_BUFFER(body, exchange);
    TRY(replay_buffer_gather(&body));
    struct slice hash_key;
    TRY(read_hash_key(&upstream->config->hash, exchange, &hash_key));
    struct balance_context balancing;
    balance_context_init(&balancing, hash_key);
    retry_budget_earn(upstream->budget, thread_index());

    struct proxy_request request = {exchange, upstream, &body, .balancing = &balancing};
    struct attempt_chain chain = {.request = &request, .timing = &exchange->outcome.timing};
    int result = proxy->hedge && hedging_is_safe(exchange) ? hedging_run(&chain, *proxy->hedge)
                                                           : attempt_chain_run(&chain);
    if (UNLIKELY(exchange->outcome.failed_attempts.count > 0))
        failed_attempts_log(proxy->log, &exchange->outcome, result == 0);
    return result < 0 && chain.failure ? exchange_fail(exchange, chain.failure, chain.cause)
                                       : result;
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
                      ROUTE_NEW(builder, struct failed_attempts_log, .failures = {0}))
                ->handler;
}
