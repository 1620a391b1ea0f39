#include "server/proxy/proxy.h"

#include "base/thread.h"
#include "server/filter/header_rules.h"
#include "server/listener/connection.h"
#include "server/overload/hedge_delay.h"
#include "server/overload/retry_budget.h"
#include "server/proxy/failed_attempts.h"
#include "server/proxy/hash_key.h"
#include "server/proxy/max_forwards.h"
#include "server/proxy/retry.h"
#include "server/request/route.h"
#include "server/request/tunnel.h"

/* A line of attempts, one after another. A hedged request has two, which race for the answer. */
struct runner {
    struct replay_buffer *body;
    struct balance_context *context;
    struct timing *timing;
    struct scope *scope;                 /* of its fiber, while it races */
    struct runner *rival;                /* NULL if there is no race */
    uint64_t starts_ns;                  /* 0 but for the hedge */
    const struct proxy_attempt *attempt; /* the one under way, if any */
    bool running, won;
    int result;
    enum failure failure;
    const char *cause;
};

/* Moves all the rest of the body, or none of it. An upload that still moves would have to count as
 * progress, so it waits for that to end. */
static int splice_rest(struct exchange *exchange, struct proxy_attempt *attempt)
{
    struct splice splice;
    if (attempt->request_ended_ns == NEVER ||
        !h1_splice_open(&splice, attempt->call.channel, exchange->client))
        return 0;
    ssize_t result = 0;
    while (result >= 0 && !attempt->done && (result = attempt_splice_body(attempt, &splice)) > 0)
        result = exchange_write_spliced(exchange, &splice);
    splice_close(&splice);
    return (int)result;
}

static int relay_response(struct exchange *exchange, struct proxy_attempt *attempt)
{
    struct http_head response = attempt->response;
    response.closes = false;
    if (response.upgrades)
        return tunnel_relay(exchange, &response, &attempt->call, attempt->server->handle);
    TRY(exchange_write_head(exchange, &response));
    for (struct slice piece; !attempt->done;) {
        ssize_t size = attempt_read_body(attempt, &piece);
        TRY(size);
        if (size > 0)
            TRY(exchange_write_body(exchange, piece));
        /* Reading on would open the stream's window, and hold a backlog behind the client's. */
        if (!attempt->done && attempt->response.version == HTTP_2)
            TRY(exchange_drain(exchange));
        if (!attempt->done)
            TRY(splice_rest(exchange, attempt));
    }
    TRY(exchange_write_end(exchange, &attempt->call.channel->trailers));
    attempt_finish_upload(attempt);
    return 0;
}

static void stop_rival(struct runner *runner)
{
    if (runner->rival->scope)
        scope_cancel(runner->rival->scope, CANCEL_RACE_DECIDED);
}

/* An error does not win while the rival may still do better. */
static int win(struct runner *runner, const struct proxy_attempt *attempt)
{
    struct exchange *exchange = attempt->exchange;
    if (runner->rival->won || (attempt->response.status >= 500 && runner->rival->running))
        return -ECANCELED;
    runner->won = true;
    stop_rival(runner);
    exchange->timing = *runner->timing;
    exchange->server_name = attempt->server_name;
    metric_add(exchange->upstream->counters[UPSTREAM_HEDGE_WINS], runner->starts_ns > 0);
    hedge_observe(exchange->route->hedge,
                  clock_between(exchange->began_ns + exchange->timing.queue_ns, fiber_now()));
    return 0;
}

static int give_up(struct runner *runner, const struct proxy_attempt *attempt, int error)
{
    runner->failure = attempt->failure;
    runner->cause = attempt->cause;
    failed_attempts_add(attempt, error);
    return error;
}

/* A hedge is only worth sending at once, and within the budget. */
static int admit_hedge(struct runner *runner, struct proxy_attempt *attempt)
{
    struct upstream *upstream = attempt->exchange->upstream;
    if (!replay_buffer_is_whole(runner->body) ||
        !concurrency_limit_try(upstream->concurrency, &attempt->permit) || !retry_afford(upstream))
        return -ECANCELED;
    runner->running = true;
    if (runner->rival->attempt && runner->rival->attempt->server)
        balance_context_avoid(runner->context, runner->rival->attempt->server);
    metric_add(upstream->counters[UPSTREAM_HEDGES], 1);
    /* Until now, the request has been waiting for the first attempt. */
    *runner->timing = *runner->rival->timing;
    runner->timing->upstream_ns =
        clock_between(attempt->exchange->began_ns + runner->timing->queue_ns +
                          runner->timing->connect_ns + runner->timing->tls_ns,
                      fiber_now());
    return 0;
}

/* Returns 1 if there is to be another. Only the last writes to the client. */
static int run_attempt(struct runner *runner, struct retry *retry)
{
    ATTEMPT(attempt, runner->body, runner->timing);
    runner->attempt = &attempt;
    int result = runner->running ? attempt_await_turn(&attempt) : admit_hedge(runner, &attempt);
    if (result == 0)
        result = attempt_await_head(&attempt, runner->context, &retry->options);
    runner->attempt = NULL;
    if (retry_wanted(retry, &attempt)) {
        failed_attempts_add(&attempt, 1);
        return 1;
    }

    if (result == 0 && runner->rival)
        result = win(runner, &attempt);
    if (result == 0)
        result = relay_response(attempt.exchange, &attempt);
    return result < 0 ? give_up(runner, &attempt, result) : 0;
}

/* Tries servers until one gives a head worth relaying. */
static int run_attempts(struct runner *runner)
{
    struct retry retry;
    TRY(retry_begin(&retry, runner->body, runner->context));
    int result;
    while ((result = run_attempt(runner, &retry)) > 0)
        TRY(retry_back_off(&retry, runner->timing));
    return result;
}

static int race(void *argument)
{
    struct runner *runner = argument;
    int result = runner->starts_ns ? fiber_sleep_until(runner->starts_ns) : 0;
    if (result == 0)
        result = run_attempts(runner);
    runner->result = result;
    runner->scope = NULL;
    runner->running = false;
    /* A hedge is for slowness. It is not a retry of what has failed. */
    if (!runner->rival->running || runner->body->exchange->failure)
        stop_rival(runner);
    return result;
}

static int run_hedged(struct runner *first, uint64_t delay_ns)
{
    struct timing hedge_timing;
    struct runner hedge = {.body = first->body,
                           .context = first->context,
                           .timing = &hedge_timing,
                           .rival = first,
                           .starts_ns = fiber_after(delay_ns)};
    first->rival = &hedge;

    SCOPE(runners, SCOPE_RACE, NEVER);
    TRY(scope_spawn(&runners, "first", race, first, &first->scope));
    TRY(scope_spawn(&runners, "hedge", race, &hedge, &hedge.scope));
    if (scope_join(&runners) == 0)
        return 0;

    /* The one that got further, or that knows more, tells what went wrong. */
    if (hedge.won || (first->result == -ECANCELED && !first->won && !first->failure &&
                      hedge.result != -ECANCELED)) {
        first->failure = hedge.failure;
        first->cause = hedge.cause;
        return hedge.result;
    }
    return first->result;
}

/* A second server would not know who the client has signed in as. */
static bool may_hedge(const struct exchange *exchange)
{
    const struct http_head *request = &exchange->request;
    return http_method_is_idempotent(request->method) && !request->upgrades &&
           !request_signs_in_connection(request) && !connection_has_bound(exchange->connection);
}

int proxy_request(struct exchange *exchange)
{
    if (UNLIKELY(max_forwards_is_spent(&exchange->request)))
        return max_forwards_answer(exchange);
    REPLAY_BUFFER(body, exchange);
    TRY(replay_buffer_gather(&body));
    TRY(forwarding_add_to_request(exchange));
    TRY(rewrite_request(exchange));
    retry_budget_earn(exchange->upstream->budget, thread_index());

    struct balance_context context;
    const struct hash_config *hash = &exchange->upstream->config->hash;
    balance_context_init(&context, hash->enabled ? hash_key_of(hash, exchange) : SLICE(""));
    struct runner runner = {
        .body = &body, .context = &context, .timing = &exchange->timing, .running = true};
    struct hedge *hedge = exchange->route->hedge;
    int result = hedge && may_hedge(exchange) ? run_hedged(&runner, hedge_delay(hedge))
                                              : run_attempts(&runner);
    if (UNLIKELY(exchange->failed_attempts.count > 0))
        failed_attempts_log(exchange, result == 0);
    return result < 0 && runner.failure ? exchange_fail(exchange, runner.failure, runner.cause)
                                        : result;
}
