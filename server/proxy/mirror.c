#include "server/proxy/mirror.h"

#include "base/thread.h"
#include "sched/supervisor.h"
#include "server/proxy/attempt_chain.h"
#include "server/proxy/head_copy.h"
#include "server/variable/hash_key.h"

enum { ARENA_SIZE = 4 << 10 };

enum drop_reason { DROP_BUSY, DROP_TOO_LARGE, DROP_INCOMPLETE, DROP_REASON_COUNT };
enum side { SIDE_REAL, SIDE_MIRROR, SIDE_COUNT };

struct mirror {
    const struct mirror_config *config;
    struct upstream *upstream;
    struct supervisor *const *work;
    struct route *route; /* of the copies: with no filters, retries or limit on the body */
    atomic_size_t *in_flight;
    struct metric *copies, *responses, *dropped[DROP_REASON_COUNT], *durations[SIDE_COUNT];
};

struct answer {
    unsigned status;      /* 0 for none */
    uint64_t duration_ns; /* NEVER unless it came from a server */
};

/* What the proxy takes for a client's request. */
struct shadow_request {
    const struct mirror *mirror;
    struct mirror_copy *copy;
    struct exchange exchange;
    struct http_channel channel;
    struct client client;
    struct client_extras extras, *extras_pointer;
    struct replay_buffer body;
    struct slice hash_key;
    struct arena arena;
    _Alignas(ARENA_ALIGNMENT) char storage[];
};

/* All that the two sides share. They may be on different workers, and the last to end compares. */
struct mirror_copy {
    const struct mirror *mirror;
    struct shadow_request *unsent; /* for the real side; NULL once it is sent or dropped */
    bool was_sent;
    atomic_uint sides;
    struct answer answers[SIDE_COUNT];
};

static void destroy(struct shadow_request *shadow)
{
    --*shadow->mirror->in_flight;
    replay_buffer_release(&shadow->body);
    arena_release(&shadow->arena);
    free(shadow);
}

static void compare(const struct mirror *mirror, const struct answer answers[static SIDE_COUNT])
{
    const struct answer *real = &answers[SIDE_REAL], *copied = &answers[SIDE_MIRROR];
    if (real->duration_ns != NEVER && copied->duration_ns != NEVER)
        for (enum side side = 0; side < SIDE_COUNT; side++)
            metric_observe(mirror->durations[side], answers[side].duration_ns);
    metric_count(mirror->copies, !copied->status                  ? MIRROR_FAILED
                                 : !real->status                  ? MIRROR_UNCOMPARED
                                 : real->status == copied->status ? MIRROR_SAME
                                                                  : MIRROR_DIFFERENT);
}

static void end_side(struct mirror_copy *copy, enum side side,
                     const struct exchange_outcome *outcome, enum failure failure)
{
    const struct timing *timing = &outcome->timing;
    copy->answers[side] =
        outcome->status ? (struct answer){outcome->status,
                                          timing->connect_ns + timing->tls_ns + timing->upstream_ns}
                        : (struct answer){failure ? failure_info(failure)->status : 0, NEVER};
    if (--copy->sides > 0)
        return;
    if (copy->was_sent)
        compare(copy->mirror, copy->answers);
    free(copy);
}

/* The copy's side: a channel that discards the response. */

static int discard_head(__attribute__((unused)) struct http_channel *channel,
                        __attribute__((unused)) const struct http_head *head)
{
    return 0;
}

static int discard_body(__attribute__((unused)) struct http_channel *channel,
                        __attribute__((unused)) struct slice piece)
{
    return fiber_safepoint();
}

static int discard_end(struct http_channel *channel,
                       __attribute__((unused)) const struct http_fields *trailers)
{
    channel->write_ended = true;
    return 0;
}

static int drain(__attribute__((unused)) struct http_channel *channel)
{
    return 0;
}

static void ask_mirror(struct shadow_request *shadow)
{
    const struct mirror *mirror = shadow->mirror;
    struct exchange *exchange = &shadow->exchange;
    exchange->began_ns = fiber_now();
    SCOPE(copying, SCOPE_SUPERVISE, fiber_after(mirror->config->timeout_ns));
    struct balance_context balancing;
    balance_context_init(&balancing, shadow->hash_key);
    struct proxy_request request = {exchange, mirror->upstream, &shadow->body,
                                    .balancing = &balancing};
    struct attempt_chain chain = {.request = &request, .timing = &exchange->outcome.timing};
    int result = attempt_chain_run(&chain);
    if (exchange->outcome.status)
        metric_count(mirror->responses, exchange->outcome.status);
    else if (result != -ECANCELED && log_limit_allows(&mirror->route->log_limit))
        log_warning("route %s, mirror %s: %s", mirror->route->config->name,
                    mirror->config->upstream,
                    chain.failure          ? failure_info(chain.failure)->meaning
                    : result == -ETIMEDOUT ? "No answer in time"
                                           : error_text(result));
}

static int run(void *argument)
{
    struct shadow_request *shadow = argument;
    ask_mirror(shadow);
    struct mirror_copy *copy = shadow->copy;
    struct exchange_outcome outcome = shadow->exchange.outcome;
    destroy(shadow);
    end_side(copy, SIDE_MIRROR, &outcome, FAILURE_NONE);
    return 0;
}

/* The real request's side. */

static void drop(struct mirror_copy *copy, enum drop_reason reason)
{
    metric_add(copy->mirror->dropped[reason], 1);
    destroy(copy->unsent);
    copy->unsent = NULL;
}

static void send_copy(struct mirror_copy *copy)
{
    struct shadow_request *shadow = copy->unsent;
    struct http_head *request = &shadow->exchange.request;
    if (request->has_body)
        http_head_set_length(request, buffer_size(shadow->body.kept));
    copy->sides++;
    if (supervisor_spawn(*copy->mirror->work, "mirror", run, shadow, thread_index(),
                         PLACEMENT_STEALABLE) < 0) {
        copy->sides--;
        drop(copy, DROP_BUSY);
        return;
    }
    copy->unsent = NULL;
    copy->was_sent = true;
}

void mirror_add_body(struct mirror_copy *copy, const struct exchange *exchange, struct slice piece)
{
    if (!copy->unsent)
        return;
    struct buffer **body = &copy->unsent->body.kept;
    if (buffer_size(*body) + piece.size > copy->mirror->config->max_body)
        drop(copy, DROP_TOO_LARGE);
    else if (piece.size > 0 && buffer_append(body, piece) < 0)
        drop(copy, DROP_BUSY);
    else if (exchange->channel->read_ended)
        send_copy(copy);
}

static int copy_request(struct shadow_request *shadow, struct exchange *from)
{
    struct http_head *request = &shadow->exchange.request;
    TRY(head_copy(request, &shadow->arena));
    /* The copy has its whole body, and a deadline of its own. */
    uint64_t timeouts =
        HTTP_BIT(HTTP_TIMEOUT_MS) | HTTP_BIT(HTTP_ENVOY_TIMEOUT_MS) | HTTP_BIT(HTTP_GRPC_TIMEOUT);
    http_fields_remove(&request->fields, HTTP_BIT(HTTP_EXPECT) | (timeouts & ~from->ruled_names));
    request->expects_trailers = false;
    TRY(hash_key_read(&shadow->mirror->upstream->config->hash, from, &shadow->hash_key));
    return head_copy_text(&shadow->hash_key, &shadow->arena);
}

static void init_shadow(struct shadow_request *shadow, struct mirror_copy *copy,
                        const struct exchange *from)
{
    static const _Atomic uint64_t never = NEVER;
    static const struct http_codec codec = {.write_head = discard_head,
                                            .write_body = discard_body,
                                            .write_end = discard_end,
                                            .drain = drain};
    const struct mirror *mirror = copy->mirror;
    *shadow = (struct shadow_request){
        .mirror = mirror,
        .copy = copy,
        .exchange = {.arena = &shadow->arena,
                     .client = &shadow->client,
                     .channel = &shadow->channel,
                     .route = mirror->route,
                     .request = from->request,
                     .ruled_names = from->ruled_names,
                     .forwarding.client = from->forwarding.client},
        .channel = {&codec, &shadow->arena, .read_ended = true},
        .client = {.fd = -1, .idle_until_ns = &never, .extras = &shadow->extras_pointer},
        .extras_pointer = &shadow->extras,
        .body.exchange = &shadow->exchange,
        .arena = {.next = shadow->storage, .room = ARENA_SIZE}};
    if (mirror->upstream->config->proxy_protocol != PROXY_PROTOCOL_OFF)
        shadow->extras.destination = client_destination(from->client);
}

/* NULL if there is no room for another. */
static struct mirror_copy *create_copy(const struct mirror *mirror, const struct exchange *from)
{
    bool has_room = ++*mirror->in_flight <= mirror->config->max_in_flight;
    struct mirror_copy *copy = has_room ? malloc(sizeof *copy) : NULL;
    struct shadow_request *shadow = copy ? malloc(sizeof *shadow + ARENA_SIZE) : NULL;
    if (!shadow) {
        --*mirror->in_flight;
        free(copy);
        return NULL;
    }
    *copy = (struct mirror_copy){mirror, shadow, .sides = 1};
    init_shadow(shadow, copy, from);
    return copy;
}

struct mirror_copy *mirror_begin(const struct mirror *mirror, struct exchange *exchange)
{
    const struct http_head *request = &exchange->request;
    if (random_fraction(thread_random()) >= mirror->config->share || request->upgrades ||
        request_signs_in_connection(request))
        return NULL;
    bool is_too_large = request->has_length && request->length > mirror->config->max_body;
    struct mirror_copy *copy = is_too_large ? NULL : create_copy(mirror, exchange);
    if (!copy)
        metric_add(mirror->dropped[is_too_large ? DROP_TOO_LARGE : DROP_BUSY], 1);
    else if (copy_request(copy->unsent, exchange) < 0)
        drop(copy, DROP_BUSY);
    else
        mirror_add_body(copy, exchange, SLICE(""));
    return copy;
}

void mirror_end(struct mirror_copy *copy, const struct exchange *exchange, enum failure failure)
{
    if (copy->unsent)
        drop(copy, DROP_INCOMPLETE);
    end_side(copy, SIDE_REAL, &exchange->outcome, failure);
}

static struct route *build_route(struct route_builder *builder)
{
    struct route_config *config =
        route_builder_copy(builder, builder->config, sizeof *builder->config);
    config->retries.attempts = 1;
    config->retries.per_try_ns = NEVER;
    config->deadline_ns = config->mirror.timeout_ns;
    config->priority = PRIORITY_LOW;
    return ROUTE_NEW(builder, struct route, .config = config);
}

static void start_count(void *state, __attribute__((unused)) const struct route_config *config)
{
    atomic_init((atomic_size_t *)state, 0);
}

static void stop_count(__attribute__((unused)) void *state)
{
}

const struct mirror *mirror_build(struct route_builder *builder)
{
    static const struct route_state_type count_type = {sizeof(atomic_size_t), start_count,
                                                       stop_count};
    static const char *const reasons[DROP_REASON_COUNT] = {"busy", "too_large", "incomplete"};
    static const char *const sides[SIDE_COUNT] = {"real", "mirror"};
    const struct mirror_config *config = &builder->config->mirror;
    const char *name = builder->config->name;
    if (!config->upstream)
        return NULL;
    struct mirror *mirror =
        ROUTE_NEW(builder, struct mirror, config, builder->upstreams[config->upstream_index],
                  builder->work, build_route(builder), route_builder_state(builder, &count_type),
                  .copies = ROUTE_METRIC(builder, METRIC_MIRROR_COPIES, name),
                  .responses = ROUTE_METRIC(builder, METRIC_MIRROR_RESPONSES, name));
    for (enum drop_reason reason = 0; reason < DROP_REASON_COUNT; reason++)
        mirror->dropped[reason] =
            ROUTE_METRIC(builder, METRIC_MIRROR_DROPPED, name, reasons[reason]);
    for (enum side side = 0; side < SIDE_COUNT; side++)
        mirror->durations[side] = ROUTE_METRIC(builder, METRIC_MIRROR_DURATION, name, sides[side]);
    return mirror;
}
