#include "server/cache/handler.h"

#include "http/cache/vary.h"
#include "http/conditional.h"
#include "server/cache/answer.h"
#include "server/cache/fetch.h"
#include "server/cache/pass_through.h"
#include "server/proxy/bound_connection.h"
#include "server/variable/variable.h"

/* A stale answer is sent when a tenth of the request's time is left, or this much if it is less. */
#define STALE_MARGIN_NS (100 * MILLISECOND)

/* After this many rounds a request waits for nobody, so failing fetches do not form a queue. */
enum { MOST_WAITS = 2 };

enum { LOOK_AGAIN = 1 };

static bool is_method(const struct exchange *exchange, struct slice method)
{
    return slice_equals(exchange->request.method, method);
}

static bool has_field(const struct exchange *exchange, struct slice name)
{
    return http_fields_find(&exchange->request.fields, name).data;
}

static bool covers_error(const struct cache_request *request, const struct cache_reader *old)
{
    return old->entry && cache_reader_is_complete(old) &&
           cache_policy_covers_error(cache_freshness_of(old), &request->directives,
                                     request->route->config->stale_if_error_ns, fiber_now());
}

/* Until when a request waits for the upstream, before it takes the old entry. */
static uint64_t patience_ends_ns(const struct cache_request *request,
                                 const struct cache_reader *old)
{
    uint64_t deadline_ns = scope_current()->deadline_ns;
    if (deadline_ns == NEVER || !covers_error(request, old))
        return NEVER;
    uint64_t allowed_ns = clock_between(request->exchange->began_ns, deadline_ns);
    return deadline_ns - MIN(allowed_ns / 10, STALE_MARGIN_NS);
}

static int answer_stale(struct cache_request *request, struct cache_reader *old, unsigned status)
{
    return cache_answer(request, old,
                        (struct cache_report){CACHE_OUTCOME_STALE, .upstream_status = status});
}

static int answer_collapsed(struct cache_request *request, struct cache_reader *reader)
{
    return cache_answer(request, reader, (struct cache_report){.outcome = CACHE_OUTCOME_COLLAPSED});
}

/* As cache_fill_begin. Most answers to authorized requests cannot be stored, which must not keep
 * other clients from the cache. So those requests queue, and pass, under a key of their own. */
static int claim_fetch(struct cache_request *request, const struct cache_reader *old,
                       enum cache_crowd crowd, struct cache_reader *reader,
                       struct fetch_claim *claim)
{
    struct cache_store *store = request->route->store;
    uint64_t until_ns = patience_ends_ns(request, old);
    if (!request->is_authorized)
        return cache_fill_begin(store, &request->query, old->entry, crowd, until_ns, reader,
                                &claim->fill);
    struct cache_query own = request->query;
    own.key = ARENA_JOIN(request->exchange->arena, SLICE("authorized "), own.key);
    if (!own.key.data)
        return -ENOMEM;
    int begun = cache_fill_begin(store, &own, NULL, crowd, until_ns, reader, &claim->queue);
    return begun != CACHE_FILLING ? begun
                                  : cache_fill_begin(store, &request->query, NULL, CACHE_ALONE, 0,
                                                     reader, &claim->fill);
}

static void revalidate_in_background(struct cache_request *request, const struct cache_reader *old)
{
    CACHE_READER(newer);
    AT_EXIT(fetch_claim_release) struct fetch_claim claim = {0};
    if (claim_fetch(request, old, CACHE_NO_WAIT, &newer, &claim) == CACHE_FILLING)
        IGNORE(fetch_start(request, &claim, (struct fetch_options){old, .keeps_old_on_error = true},
                           NULL));
}

static int relay(struct cache_request *request, struct fetch *fetch, struct http_head *response)
{
    struct exchange *exchange = request->exchange;
    if (cache_client_has(&exchange->request, response))
        return cache_answer_not_modified(exchange, response);
    TRY(exchange_write_head(exchange, response));
    return fetch_relay_body(fetch);
}

static int answer_fetched(struct cache_request *request, struct fetch *fetch,
                          struct fetch_answer answer, struct cache_reader *body)
{
    struct cache_report report = {
        answer.state == FETCH_CONFIRMED ? CACHE_OUTCOME_REVALIDATED : CACHE_OUTCOME_MISS,
        .upstream_status = answer.upstream_status, .is_stored = answer.state == FETCH_STORING};
    struct http_fields *fields = &answer.head->fields;
    TRY(http_fields_copy(fields, fields, request->exchange->arena));
    TRY(cache_request_report(request, report, fields));
    if (answer.state == FETCH_RELAYING)
        return relay(request, fetch, answer.head);
    int result = cache_answer_with(request, answer.head, body, answer.trailers);
    cache_reader_close(body);
    return result == -EPIPE && !request->exchange->outcome.failure ? fetch_pass_on_failure(fetch)
                                                                   : result;
}

/* The fetch has asked for the whole, which may be far more than the client wants. */
static bool needs_own_range(const struct exchange *exchange, struct fetch_answer answer)
{
    return answer.state == FETCH_RELAYING && answer.upstream_status == 200 &&
           has_field(exchange, SLICE("Range"));
}

static int lead_fetch(struct cache_request *request, struct cache_reader *old,
                      struct fetch_claim *claim)
{
    if (old->entry && !cache_reader_is_complete(old))
        cache_reader_close(old);
    bool has_fallback = covers_error(request, old);
    CACHE_READER(body);
    AT_EXIT(fetch_detach) struct fetch *fetch = NULL;
    if (fetch_start(request, claim, (struct fetch_options){old, has_fallback, &body}, &fetch) < 0)
        return has_fallback ? answer_stale(request, old, 0)
                            : cache_pass_through(request, PASS_MISSING);

    struct fetch_answer answer;
    int result = fetch_await(fetch, patience_ends_ns(request, old), &answer);
    if (has_fallback && (result == -ETIME || (result == 0 && answer.state == FETCH_FAILED))) {
        fetch_detach(&fetch);
        cache_reader_close(&body);
        return answer_stale(request, old, answer.upstream_status);
    }
    TRY(result);
    if (answer.state == FETCH_FAILED)
        return fetch_pass_on_failure(fetch);
    if (answer.state == FETCH_CONFIRMED)
        return answer_fetched(request, fetch, answer, old);
    cache_reader_close(old);
    if (answer.state == FETCH_UNCONFIRMED)
        return LOOK_AGAIN;
    if (!needs_own_range(request->exchange, answer))
        return answer_fetched(request, fetch, answer, &body);
    fetch_detach(&fetch);
    return cache_pass_through(request, PASS_MISSING);
}

static int fetch_or_wait(struct cache_request *request, struct cache_reader *old,
                         enum cache_crowd crowd)
{
    CACHE_READER(shared);
    AT_EXIT(fetch_claim_release) struct fetch_claim claim = {0};
    int begun = claim_fetch(request, old, crowd, &shared, &claim);
    if (begun == CACHE_FILLING)
        return lead_fetch(request, old, &claim);
    fetch_claim_release(&claim);
    if (begun == CACHE_COLLAPSED && !cache_freshness_of(&shared)->is_always_validated) {
        cache_reader_close(old);
        return answer_collapsed(request, &shared);
    }
    cache_reader_close(&shared);
    if (begun == CACHE_COLLAPSED || (begun == CACHE_PASS && covers_error(request, old)))
        return fetch_or_wait(request, old, CACHE_ALONE);
    if (begun == CACHE_FAILED) {
        request->has_waited = true;
        return LOOK_AGAIN;
    }
    if (begun == -ETIME)
        return answer_stale(request, old, 0);
    if (begun != CACHE_PASS && begun != -ENOMEM)
        return begun;
    cache_reader_close(old);
    return cache_pass_through(request, begun == CACHE_PASS ? PASS_PROBING : PASS_MISSING);
}

static int refuse_to_forward(struct cache_request *request)
{
    struct http_head response = {.status = 504};
    request->reason = NULL;
    TRY(cache_request_report(request, (struct cache_report){.outcome = CACHE_OUTCOME_MISS},
                             &response.fields));
    return exchange_respond(request->exchange, &response, TEXT_PLAIN,
                            SLICE("504 Gateway Timeout\nThe request is only-if-cached.\n"));
}

/* `old` is open if the store has an entry that needs validating. */
static int go_upstream(struct cache_request *request, struct cache_reader *old, unsigned round)
{
    if (directives_have(&request->directives, DIRECTIVE_ONLY_IF_CACHED))
        return refuse_to_forward(request);
    /* An authorized request is released in the same way whether the fetch has failed or not. */
    if (request->has_waited && !request->is_authorized && covers_error(request, old))
        return answer_stale(request, old, 0);
    if (directives_have(&request->directives, DIRECTIVE_NO_STORE) ||
        (!old->entry && is_method(request->exchange, SLICE("HEAD"))) || round > MOST_WAITS) {
        cache_reader_close(old);
        return cache_pass_through(request, PASS_MISSING);
    }
    bool is_alone =
        round == MOST_WAITS || (old->entry && cache_freshness_of(old)->stays_always_validated);
    return fetch_or_wait(request, old, is_alone ? CACHE_ALONE : CACHE_WAIT);
}

static int look_up(struct cache_request *request, unsigned round)
{
    CACHE_READER(stored);
    enum cache_found found = cache_find(request->route->store, &request->query, &stored);
    if (found != CACHE_FOUND) {
        request->reason = found == CACHE_NO_KEY ? "uri-miss" : "vary-miss";
        return go_upstream(request, &stored, round);
    }
    const struct freshness *freshness = cache_freshness_of(&stored);
    if (request->is_authorized && !freshness->is_for_authorized) {
        cache_reader_close(&stored);
        request->reason = "request";
        return go_upstream(request, &stored, round);
    }
    bool is_fresh = freshness_left_ns(freshness, fiber_now()) > 0;
    enum cache_use use = cache_policy_use(freshness, &request->directives, fiber_now());
    if (use == USE_IF_VALIDATED) {
        request->reason = is_fresh ? "request" : "stale";
        return go_upstream(request, &stored, round);
    }
    if (use == USE_AND_REVALIDATE && cache_reader_is_complete(&stored) &&
        !directives_have(&request->directives, DIRECTIVE_NO_STORE))
        revalidate_in_background(request, &stored);
    if (request->has_waited && is_fresh)
        return answer_collapsed(request, &stored);
    return cache_answer(
        request, &stored,
        (struct cache_report){is_fresh ? CACHE_OUTCOME_HIT : CACHE_OUTCOME_STALE, .is_hit = true});
}

/* When memory is out, it gives what no entry has. */
static struct slice variant_of(struct slice vary, void *context)
{
    struct exchange *exchange = context;
    struct slice variant = vary_variant(vary, &exchange->request.fields, exchange->arena);
    return variant.data ? variant : SLICE("?");
}

/* By the original request, since a filter may have taken the credentials out. */
static bool is_authorized(const struct exchange *exchange)
{
    uint64_t credentials = HTTP_BIT(HTTP_AUTHORIZATION) | HTTP_BIT(HTTP_PROXY_AUTHORIZATION) |
                           HTTP_BIT(HTTP_CLIENT_CERT) | HTTP_BIT(HTTP_CLIENT_SUBJECT);
    return exchange->identity || (exchange->original.fields.present & credentials);
}

/* Whether only the upstream can answer this GET or HEAD. A body would be input outside the key. */
static bool is_for_upstream(const struct exchange *exchange)
{
    const struct http_head *request = &exchange->request;
    return request->has_body || exchange->original.protocols.size > 0 ||
           request_signs_in_connection(request) || client_has_bound_connection(exchange->client) ||
           slice_equals(http_fields_find(&request->fields, SLICE("Accept")),
                        SLICE("text/event-stream")) ||
           (http_may_be_conditional(&request->fields) &&
            (has_field(exchange, SLICE("If-Match")) ||
             has_field(exchange, SLICE("If-Unmodified-Since"))));
}

/* Returns 1 if the route's `bypass` applies, 0 or -ENOMEM. */
static int is_bypassed(const struct cache_config *config, struct exchange *exchange)
{
    for (size_t i = 0; i < config->bypass.count; i++) {
        struct slice value;
        TRY(text_template_render_key(&config->bypass.items[i], exchange, &value));
        if (value.size > 0)
            return 1;
    }
    return 0;
}

static int serve(const struct handler *handler, struct exchange *exchange)
{
    const struct cached_route *route = (const struct cached_route *)handler;
    struct cache_request request = {route, exchange, proxy_choose(route->proxy, exchange),
                                    .query = {.variant = variant_of, .context = exchange}};
    if (!is_method(exchange, SLICE("GET")) && !is_method(exchange, SLICE("HEAD"))) {
        bool is_safe = is_method(exchange, SLICE("OPTIONS")) || is_method(exchange, SLICE("TRACE"));
        request.reason = "method";
        return cache_pass_through(&request, is_safe ? PASS_BYPASSING : PASS_INVALIDATING);
    }
    int bypassed = is_bypassed(route->config, exchange);
    TRY(bypassed);
    if (bypassed || is_for_upstream(exchange)) {
        request.reason = "bypass";
        return cache_pass_through(&request, PASS_BYPASSING);
    }
    request.directives = cache_directives_parse(&exchange->request.fields);
    request.is_authorized = is_authorized(exchange);
    TRY(cache_key_make(&route->key_rules, exchange, request.choice.share, &request.query.key));
    request.query.url = cache_url_of(exchange, exchange->original.target);
    if (!request.query.url.data)
        return -ENOMEM;

    int result = LOOK_AGAIN;
    for (unsigned round = 0; result == LOOK_AGAIN; round++)
        result = look_up(&request, round);
    if (UNLIKELY(!request.is_counted))
        IGNORE(cache_request_report(&request, (struct cache_report){.outcome = CACHE_OUTCOME_MISS},
                                    &exchange->error_fields));
    return result;
}

const struct handler *cached_proxy_handler(struct route_builder *builder)
{
    const struct route_config *config = builder->config;
    const struct handler *proxy = proxy_handler(builder);
    if (!config->cache.enabled)
        return proxy;
    return &ROUTE_NEW(builder, struct cached_route, {serve}, proxy, &config->cache, builder->cache,
                      builder->work, cache_key_rules_build(builder),
                      ROUTE_METRIC(builder, METRIC_CACHE_REQUESTS, config->name))
                ->handler;
}
