#include "server/request/route.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/random.h"
#include "base/thread.h"
#include "sched/semaphore.h"
#include "server/filter/header_rules.h"
#include "server/filter/rate_limit.h"
#include "server/handler/redirect.h"
#include "server/origin/origin.h"
#include "server/overload/hedge_delay.h"
#include "server/proxy/proxy.h"
#include "server/request/exchange.h"
#include "server/upstream/upstream.h"

static const struct route_config unconfigured = {.name = "unmatched",
                                                 .max_body = UINT64_MAX,
                                                 .deadline_ns = NEVER,
                                                 .timeouts.idle_ns = 60 * SECOND};

static int respond_as_configured(struct exchange *exchange)
{
    const struct respond_config *config = &exchange->route->config->respond;
    struct http_head response = {.status = (unsigned)config->status};
    for (size_t i = 0; i < config->headers.count; i++) {
        const struct header_config *header = &config->headers.items[i];
        TRY(http_fields_add(&response.fields, exchange->arena, slice_of(header->name),
                            slice_of(header->value)));
    }
    /* A refusal does not wait for a body that it has no use for. */
    if (response.status < 300)
        TRY(exchange_discard_body(exchange));
    return exchange_respond(exchange, &response, TEXT_PLAIN, slice_of(config->body));
}

static int answer_as_origin(struct exchange *exchange)
{
    TRY(rewrite_request(exchange));
    return origin_answer(exchange);
}

static int refuse_unmatched(struct exchange *exchange)
{
    return exchange_fail(exchange, FAILURE_NO_ROUTE, NULL);
}

static void open_metrics(struct route *route)
{
    const char *name = route->config->name;
    route->requests = METRIC_OPEN(METRIC_REQUESTS, name);
    route->errors = METRIC_OPEN(METRIC_REQUEST_ERRORS, name);
    route->failed = METRIC_OPEN(METRIC_REQUESTS_FAILED, name);
    route->duration = METRIC_OPEN(METRIC_REQUEST_DURATION, name);
    route->in_flight = METRIC_OPEN(METRIC_REQUESTS_IN_FLIGHT, name);
}

void route_init(struct route *route, const struct route_config *config, struct upstream **upstreams)
{
    static int (*const handlers[])(struct exchange *) = {
        [ROUTE_PROXY] = proxy_request,
        [ROUTE_RESPOND] = respond_as_configured,
        [ROUTE_REDIRECT] = redirect_answer,
        [ROUTE_ORIGIN] = answer_as_origin,
    };
    *route = (struct route){.config = config,
                            .handle = handlers[config->action],
                            .ruled_names = rewrite_ruled_names(&config->headers.request)};
    if (config->action == ROUTE_PROXY)
        route->upstreams = upstreams;
    open_metrics(route);
}

struct route_memory {
    unsigned holders;
    struct server_config *source;
    struct semaphore capacity;
};

static bool has_capacity(const struct route_config *config)
{
    return config->action == ROUTE_ORIGIN && config->origin.capacity > 0;
}

bool route_needs_memory(const struct route_config *config)
{
    return config->hedge.delay_ns > 0 || config->hedge.quantile > 0 ||
           config->rate_limit.rate.interval_ns > 0 || has_capacity(config);
}

bool route_is_like(const struct route *route, const struct route_config *config)
{
    return route->memory && route->config->section.digest == config->section.digest;
}

void route_give_memory(struct route *route, struct server_config *source, const struct route *twin)
{
    const struct route_config *config = route->config;
    route->memory = twin ? twin->memory : must(memory_exclusive(sizeof *route->memory));
    route->hedge = twin ? twin->hedge : hedge_create(&config->hedge);
    route->rate_limit = twin ? twin->rate_limit : rate_limit_create(&config->rate_limit);
    if (route->memory->holders++ == 0) {
        route->memory->source = server_config_share(source);
        semaphore_init(&route->memory->capacity, config->origin.capacity);
    }
    if (has_capacity(config)) {
        route->capacity = &route->memory->capacity;
        route->queue_wait = METRIC_OPEN(METRIC_STAGE_DURATION, "queue", "");
    }
}

void route_init_internal(struct route *route, int (*handle)(struct exchange *exchange))
{
    *route = (struct route){.config = &unconfigured, .handle = handle};
}

void route_init_unmatched(struct route *route)
{
    route_init_internal(route, refuse_unmatched);
    open_metrics(route);
}

void route_destroy(struct route *route)
{
    if (route->memory && --route->memory->holders == 0) {
        hedge_destroy(route->hedge);
        rate_limit_destroy(route->rate_limit);
        semaphore_destroy(&route->memory->capacity);
        server_config_free(route->memory->source);
        free(route->memory);
    }
    metric_close(route->queue_wait);
    metric_close(route->requests);
    metric_close(route->errors);
    metric_close(route->failed);
    metric_close(route->duration);
    metric_close(route->in_flight);
}

struct upstream *route_pick_upstream(const struct route *route)
{
    const struct route_config *config = route->config;
    if (LIKELY(config->split.count == 0))
        return route->upstreams ? route->upstreams[config->upstream_index] : NULL;
    const struct share_config *share = config->split.items;
    uint64_t lot = random_below(thread_random(), config->total_weight);
    for (; lot >= share->weight; share++)
        lot -= share->weight;
    return route->upstreams[share->upstream_index];
}

void route_count_begin(struct route *route)
{
    if (route->requests)
        metric_add(route->in_flight, 1);
}

void route_count_end(struct route *route, unsigned status, enum failure failure,
                     uint64_t duration_ns)
{
    if (!route->requests)
        return;
    metric_count(route->requests, status);
    if (failure)
        metric_count(route->errors, failure);
    if (failure || status >= 500)
        metric_add(route->failed, 1);
    metric_observe(route->duration, duration_ns);
    metric_add(route->in_flight, -1);
}
