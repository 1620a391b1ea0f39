#include "server/proxy/hedging.h"

#include "server/proxy/retry.h"

struct hedged_chain {
    struct attempt_chain chain;
    struct hedged_chain *other;
    struct hedge *hedge;
    struct scope *scope; /* of its fiber, until that ends */
    uint64_t starts_ns;  /* 0 for the first chain */
    bool is_running, has_won;
    int result;
};

static struct hedged_chain *hedged(struct attempt_chain *chain)
{
    return CONTAINER_OF(chain, struct hedged_chain, chain);
}

static uint64_t ready_ns(const struct proxy_request *request)
{
    return request->exchange->began_ns + request->receiving_ns;
}

/* A second server would not know who the client has signed in as. */
bool hedging_is_safe(const struct exchange *exchange)
{
    const struct http_head *request = &exchange->request;
    return http_method_is_idempotent(request->method) && !request->upgrades &&
           !request_signs_in_connection(request) && !client_has_bound_connection(exchange->client);
}

static void stop_other(struct hedged_chain *own)
{
    if (own->other->scope)
        scope_cancel(own->other->scope, CANCEL_RACE_DECIDED);
}

/* An error does not win while the other chain may still do better. */
static int claim(struct attempt_chain *chain, const struct proxy_attempt *attempt)
{
    struct hedged_chain *own = hedged(chain);
    struct exchange *exchange = attempt->exchange;
    if (own->other->has_won || (attempt->response.status >= 500 && own->other->is_running))
        return -ECANCELED;
    own->has_won = true;
    stop_other(own);
    exchange->outcome.timing = *chain->timing;
    exchange->outcome.server_name = attempt->server_name;
    metric_add(chain->request->upstream->counters[UPSTREAM_HEDGE_WINS], own->starts_ns > 0);
    hedge_observe(own->hedge,
                  clock_between(ready_ns(chain->request) + chain->timing->queue_ns, fiber_now()));
    return 0;
}

/* A hedge is only worth sending at once, and within the budget. Its retries queue as usual. */
static int admit_hedge(struct attempt_chain *chain, struct proxy_attempt *attempt)
{
    struct proxy_request *request = chain->request;
    struct upstream *upstream = request->upstream;
    if (!replay_buffer_is_whole(request->body) || !attempt_try_turn(attempt) ||
        !retry_afford(upstream))
        return -ECANCELED;
    chain->admit = NULL;
    attempt->is_hedge = true;
    hedged(chain)->is_running = true;
    const struct attempt_chain *first = &hedged(chain)->other->chain;
    if (first->attempt && first->attempt->server)
        balance_context_avoid(request->balancing, first->attempt->server);
    metric_add(upstream->counters[UPSTREAM_HEDGES], 1);

    /* Until now, the request has been waiting for the first attempt. */
    struct timing *timing = chain->timing;
    *timing = *first->timing;
    timing->upstream_ns = clock_between(
        ready_ns(request) + timing->queue_ns + timing->connect_ns + timing->tls_ns, fiber_now());
    return 0;
}

static int race(void *argument)
{
    struct hedged_chain *own = argument;
    own->result = own->starts_ns ? fiber_sleep_until(own->starts_ns) : 0;
    if (own->result == 0)
        own->result = attempt_chain_run(&own->chain);
    own->scope = NULL;
    own->is_running = false;
    /* A hedge is for slowness. It is not a retry of what has failed. */
    if (!own->other->is_running || own->chain.request->exchange->outcome.failure)
        stop_other(own);
    return own->result;
}

/* The chain that got further, or that knows more, tells what went wrong. */
static const struct hedged_chain *choose_failure(const struct hedged_chain *first)
{
    const struct hedged_chain *second = first->other;
    bool first_knows_nothing =
        first->result == -ECANCELED && !first->has_won && !first->chain.failure;
    return second->has_won || (first_knows_nothing && second->result != -ECANCELED) ? second
                                                                                    : first;
}

int hedging_run(struct attempt_chain *chain, struct hedge *hedge)
{
    struct timing second_timing;
    struct hedged_chain first = {.chain = {chain->request, chain->timing, .claim = claim},
                                 .hedge = hedge,
                                 .is_running = true};
    struct hedged_chain second = {
        .chain = {chain->request, &second_timing, .admit = admit_hedge, .claim = claim},
        .other = &first,
        .hedge = hedge,
        .starts_ns = fiber_after(hedge_delay(hedge))};
    first.other = &second;
    SCOPE(chains, SCOPE_RACE, NEVER);
    TRY(scope_spawn(&chains, "first", race, &first, &first.scope));
    TRY(scope_spawn(&chains, "hedge", race, &second, &second.scope));
    if (scope_join(&chains) == 0)
        return 0;

    const struct hedged_chain *failed = choose_failure(&first);
    chain->failure = failed->chain.failure;
    chain->cause = failed->chain.cause;
    return failed->result;
}
