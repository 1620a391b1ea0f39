#include "server/cache/fetch.h"

#include "base/thread.h"
#include "sched/supervisor.h"
#include "server/proxy/head_copy.h"
#include "server/request/body_writer.h"
#include "server/request/request_scope.h"

#include <stdlib.h>

/* How long requests go straight upstream after an answer that could not be stored. */
#define PASS_NS (10 * SECOND)
#define PASS_AFTER_ERROR_NS SECOND

/* A fetch outlives its client, so the limits on connections do not bound their number. */
enum { FETCH_LIMIT = 8192 };

enum { RELAY_LIMIT = 64 << 10, INTERIM_LIMIT = 8, ARENA_SIZE = 6 << 10 };

struct fetch {
    const struct cached_route *cached;
    struct fetch_claim claim;
    struct cache_reader old;
    bool keeps_old_on_error;
    struct cache_context context;
    struct proxy_choice choice;

    /* What the proxy takes for a client's request. */
    struct exchange exchange;
    struct http_channel channel;
    struct route route; /* with no filters: the client's request has passed them */
    struct client client;
    struct client_extras extras, *extras_pointer;
    struct http_fields asked; /* the request's headers before the fetch changed them, for Vary */

    /* Shared with the client. */
    struct exchange *attached; /* NULL once it has left */
    struct cache_reader *reader;
    struct condition changed;
    enum fetch_state state;
    unsigned upstream_status;
    struct http_head head, interims[INTERIM_LIMIT];
    size_t interim_count, interims_relayed;
    struct buffer *pending; /* of a relayed body */
    struct http_fields trailers;
    bool is_whole, has_ended;

    struct arena arena;
    _Alignas(ARENA_ALIGNMENT) char storage[];
};

void fetch_claim_release(struct fetch_claim *claim)
{
    cache_fill_close(claim->fill);
    cache_fill_close(claim->queue);
    *claim = (struct fetch_claim){0};
}

static void destroy(struct fetch *fetch)
{
    buffer_give(&fetch->pending);
    arena_release(&fetch->arena);
    free(fetch);
}

/* The fetch's own side: a channel that writes to the store. */

static struct fetch *fetch_of(struct http_channel *channel)
{
    return CONTAINER_OF(channel, struct fetch, channel);
}

static void enter(struct fetch *fetch, enum fetch_state state)
{
    fetch->state = state;
    cache_fill_close(fetch->claim.queue);
    fetch->claim.queue = NULL;
    if (state != FETCH_STORING)
        fetch_claim_release(&fetch->claim);
    cache_reader_close(&fetch->old);
    condition_broadcast(&fetch->changed);
}

/* What one user is told says nothing of what the others would be. */
static void remember_pass(struct fetch *fetch)
{
    bool is_error = fetch->upstream_status >= 500;
    if (fetch->old.entry && !is_error && !fetch->context.is_authorized)
        cache_remove(&fetch->old);
    cache_fill_pass(fetch->claim.queue ?: fetch->claim.fill,
                    fiber_after(is_error ? PASS_AFTER_ERROR_NS : PASS_NS));
}

static int make_entry(struct fetch *fetch, struct cache_entry *entry)
{
    fetch->context.replaces_always_validated =
        fetch->old.entry && cache_freshness_of(&fetch->old)->is_always_validated;
    return cache_entry_make(&fetch->head, &fetch->asked, fetch->context, &fetch->arena, entry);
}

static int take_not_modified(struct fetch *fetch, const struct http_head *response)
{
    TRY(stored_head_unpack(fetch->old.entry->head, &fetch->arena, &fetch->head));
    if (!stored_head_is_confirmed(&fetch->head, response)) {
        cache_remove(&fetch->old);
        enter(fetch, FETCH_UNCONFIRMED);
        return 0;
    }
    TRY(stored_head_update(&fetch->head, response, &fetch->arena));
    TRY(head_copy(&fetch->head, &fetch->arena));
    struct cache_entry entry;
    if (make_entry(fetch, &entry) < 0 ||
        cache_fill_refresh(fetch->claim.fill, &entry, &fetch->old, NULL) < 0)
        remember_pass(fetch);
    enter(fetch, FETCH_CONFIRMED);
    return 0;
}

static int cancel_when_client_leaves(void *argument)
{
    struct fetch *fetch = argument;
    while (fetch->attached)
        if (condition_wait(&fetch->changed, "the client's leaving", NEVER) < 0)
            return 0;
    if (!fetch->is_whole && fetch->exchange.scope)
        scope_cancel(fetch->exchange.scope, CANCEL_PEER_LEFT);
    return 0;
}

static int take_response(struct fetch *fetch, const struct http_head *response)
{
    if (fetch->keeps_old_on_error && cache_status_is_error(response->status)) {
        enter(fetch, FETCH_FAILED);
        return response->has_body ? -EPIPE : 0;
    }
    fetch->head = *response;
    TRY(head_copy(&fetch->head, &fetch->arena));
    uint64_t length = !response->has_body    ? 0
                      : response->has_length ? response->length
                                             : CACHE_LENGTH_UNKNOWN;
    struct cache_entry entry;
    if (make_entry(fetch, &entry) == 0 &&
        cache_fill_publish(fetch->claim.fill, &entry, length, fetch->reader) == 0) {
        enter(fetch, FETCH_STORING);
        return 0;
    }
    remember_pass(fetch);
    if (response->has_body)
        TRY(scope_spawn(fetch->exchange.scope, "watch", cancel_when_client_leaves, fetch, NULL));
    enter(fetch, FETCH_RELAYING);
    return 0;
}

static int take_interim(struct fetch *fetch, const struct http_head *response)
{
    if (!fetch->attached || fetch->interim_count == INTERIM_LIMIT)
        return 0;
    struct http_head *copy = &fetch->interims[fetch->interim_count];
    *copy = *response;
    TRY(head_copy(copy, &fetch->arena));
    fetch->interim_count++;
    condition_broadcast(&fetch->changed);
    return 0;
}

/* A body of unknown length shows only now that it is too large. */
static void end_fill(struct fetch *fetch)
{
    if (fetch->claim.fill && !fetch->context.is_authorized &&
        fetch->exchange.outcome.sent_size > cache_store_max_object(fetch->cached->store))
        cache_fill_pass(fetch->claim.fill, fiber_after(PASS_NS));
    fetch_claim_release(&fetch->claim);
}

static int write_end(struct http_channel *channel, const struct http_fields *trailers)
{
    struct fetch *fetch = fetch_of(channel);
    if (trailers && trailers->count > 0) {
        struct http_fields copy = *trailers;
        TRY(head_copy_fields(&copy, &fetch->arena));
        fetch->trailers = copy;
    }
    channel->write_ended = fetch->is_whole = true;
    if (fetch->state == FETCH_STORING)
        cache_fill_finish(fetch->claim.fill);
    end_fill(fetch);
    condition_broadcast(&fetch->changed);
    return 0;
}

static int write_head(struct http_channel *channel, const struct http_head *response)
{
    struct fetch *fetch = fetch_of(channel);
    if (http_status_is_interim(response->status))
        return take_interim(fetch, response);
    fetch->upstream_status = response->status;
    TRY(response->status == 304 && fetch->old.entry ? take_not_modified(fetch, response)
                                                    : take_response(fetch, response));
    return response->has_body ? 0 : write_end(channel, NULL);
}

static int write_body(struct http_channel *channel, struct slice piece)
{
    struct fetch *fetch = fetch_of(channel);
    if (fetch->state == FETCH_STORING) {
        TRY(cache_fill_append(fetch->claim.fill, piece));
        return fiber_safepoint();
    }
    while (fetch->attached && buffer_size(fetch->pending) >= RELAY_LIMIT)
        TRY(condition_wait(&fetch->changed, "the client", NEVER));
    if (!fetch->attached || fetch->state != FETCH_RELAYING)
        return -EPIPE;
    condition_broadcast(&fetch->changed);
    return buffer_append(&fetch->pending, piece);
}

static int drain(__attribute__((unused)) struct http_channel *channel)
{
    return 0;
}

static void ignore_timeout(__attribute__((unused)) struct http_channel *channel,
                           __attribute__((unused)) uint64_t timeout_ns)
{
}

static void ask_upstream(struct fetch *fetch)
{
    struct exchange *exchange = &fetch->exchange;
    uint64_t timeout_ns = fetch->route.config->deadline_ns;
    REQUEST_SCOPE(request, exchange, clock_after(exchange->began_ns, timeout_ns));
    exchange->scope = &request.scope;
    SCOPE(cache_fill, SCOPE_SUPERVISE, NEVER);
    int result = proxy_serve(fetch->cached->proxy, exchange, fetch->choice);
    exchange->scope = NULL;
    if (result == -ETIMEDOUT)
        exchange_fail(exchange, FAILURE_DEADLINE,
                      exchange_name_limit(exchange, "deadline", duration_format(timeout_ns)));
    else if (result < 0 && request.scope.reason)
        exchange_fail(exchange, FAILURE_CANCELLED, NULL);
    else if (result < 0)
        exchange_fail(exchange, FAILURE_INTERNAL, error_text(result));
}

static int run(void *argument)
{
    struct fetch *fetch = argument;
    ask_upstream(fetch);
    fetch->has_ended = true;
    enter(fetch, fetch->state == FETCH_WAITING ? FETCH_FAILED : fetch->state);
    end_fill(fetch);
    if (!fetch->attached)
        destroy(fetch);
    return 0;
}

/* The client's side. */

static int add_condition(struct fetch *fetch, const struct http_head *stored,
                         struct slice validator, struct slice condition)
{
    struct slice value = http_fields_find(&stored->fields, validator);
    if (value.size == 0)
        return 0;
    TRY(head_copy_text(&value, &fetch->arena));
    return http_fields_add(&fetch->exchange.request.fields, &fetch->arena, condition, value);
}

/* The answer has to serve any client, so the fetch asks for all of it, with weft's own conditions
 * and the route's own deadline. */
static int generalize_request(struct fetch *fetch)
{
    static const struct slice of_client[] = {SLICE_INIT("If-None-Match"),
                                             SLICE_INIT("If-Modified-Since"),
                                             SLICE_INIT("If-Range"), SLICE_INIT("Range")};
    struct http_head *request = &fetch->exchange.request;
    request->method = SLICE("GET");
    for (size_t i = 0; i < COUNT_OF(of_client); i++)
        http_fields_remove_named(&request->fields, of_client[i]);
    uint64_t timeouts =
        HTTP_BIT(HTTP_TIMEOUT_MS) | HTTP_BIT(HTTP_ENVOY_TIMEOUT_MS) | HTTP_BIT(HTTP_GRPC_TIMEOUT);
    http_fields_remove(&request->fields, timeouts & ~fetch->exchange.ruled_names);
    if (!fetch->old.entry)
        return 0;
    struct http_head stored;
    TRY(stored_head_unpack(fetch->old.entry->head, &fetch->arena, &stored));
    TRY(add_condition(fetch, &stored, SLICE("ETag"), SLICE("If-None-Match")));
    return add_condition(fetch, &stored, SLICE("Last-Modified"), SLICE("If-Modified-Since"));
}

static void copy_client(struct fetch *fetch, const struct client *client)
{
    static const _Atomic uint64_t never = NEVER;
    fetch->extras.destination = client_destination(client);
    fetch->extras_pointer = &fetch->extras;
    fetch->client = (struct client){.peer = client->peer,
                                    .is_unknown = client->is_unknown,
                                    .fd = -1,
                                    .listener_name = "",
                                    .idle_until_ns = &never,
                                    .extras = &fetch->extras_pointer};
}

static int copy_exchange(struct fetch *fetch, struct exchange *from)
{
    static const struct http_codec codec = {.write_head = write_head,
                                            .write_body = write_body,
                                            .write_end = write_end,
                                            .drain = drain,
                                            .set_write_timeout = ignore_timeout};
    struct arena *arena = &fetch->arena;
    struct exchange *exchange = &fetch->exchange;
    copy_client(fetch, from->client);
    fetch->channel = (struct http_channel){&codec, arena, .read_ended = true};
    fetch->route =
        (struct route){.config = from->route->config, .in_flight = from->route->in_flight};
    *exchange = (struct exchange){.arena = arena,
                                  .client = &fetch->client,
                                  .channel = &fetch->channel,
                                  .route = &fetch->route,
                                  .original = from->original,
                                  .request = from->request,
                                  .ruled_names = from->ruled_names,
                                  .forwarding = from->forwarding,
                                  .began_ns = fiber_now(),
                                  .outcome.route_name = from->outcome.route_name};
    /* Only the admin port looks at the original, and not at its headers. */
    exchange->original.fields = (struct http_fields){0};
    TRY(head_copy(&exchange->original, arena));
    TRY(head_copy(&exchange->request, arena));
    TRY(head_copy_text(&exchange->forwarding.client_text, arena));
    TRY(head_copy_text(&exchange->forwarding.request_id, arena));
    TRY(proxy_read_hash_key(fetch->cached->proxy, from, &fetch->choice));
    TRY(head_copy_text(&fetch->choice.hash_key, arena));
    return http_fields_copy(&fetch->asked, &exchange->request.fields, arena);
}

static int launch(struct fetch *fetch, struct exchange *exchange)
{
    struct supervisor *fetches = *fetch->cached->fetches;
    if (atomic_load(&fetches->strands) >= FETCH_LIMIT)
        return -EBUSY;
    TRY(copy_exchange(fetch, exchange));
    TRY(generalize_request(fetch));
    int result =
        supervisor_spawn(fetches, "cache fill", run, fetch, thread_index(), PLACEMENT_PINNED);
    return result == -ESHUTDOWN ? -EBUSY : result;
}

int fetch_start(struct cache_request *request, struct fetch_claim *claim,
                struct fetch_options options, struct fetch **started)
{
    struct fetch *fetch = malloc(sizeof *fetch + ARENA_SIZE);
    if (!fetch) {
        fetch_claim_release(claim);
        return -ENOMEM;
    }
    *fetch = (struct fetch){.cached = request->route,
                            .claim = *claim,
                            .keeps_old_on_error = options.keeps_old_on_error,
                            .context = {.sent_ns = fiber_now(),
                                        .ttl_ns = request->route->config->ttl_ns,
                                        .is_authorized = request->is_authorized},
                            .choice = request->choice,
                            .attached = options.reader ? request->exchange : NULL,
                            .reader = options.reader,
                            .arena = {.next = fetch->storage, .room = ARENA_SIZE}};
    *claim = (struct fetch_claim){0};
    if (options.old->entry)
        IGNORE(cache_reader_copy(&fetch->old, options.old));
    int result = launch(fetch, request->exchange);
    if (result < 0) {
        enter(fetch, FETCH_FAILED);
        destroy(fetch);
    } else if (options.reader) {
        strand_pin(strand_current());
        *started = fetch;
    }
    return result;
}

/* NULL for NULL, and when memory is out. */
static const char *keep_string(struct exchange *exchange, const char *string)
{
    return string ? arena_string(exchange->arena, slice_of(string)) : NULL;
}

/* So that the client's log line and Server-Timing tell of the upstream. */
static void share_outcome(const struct fetch *fetch)
{
    struct exchange *exchange = fetch->attached;
    const struct exchange_outcome *from = &fetch->exchange.outcome;
    struct exchange_outcome *outcome = &exchange->outcome;
    outcome->timing = from->timing;
    outcome->upstream_name = from->upstream_name;
    outcome->server_name = keep_string(exchange, from->server_name);
    size_t count = from->failed_attempts.count;
    struct failed_attempt *attempts =
        count > 0 ? arena_array(exchange->arena, count, sizeof *attempts) : NULL;
    if (!attempts)
        return;
    for (size_t i = 0; i < count; i++) {
        attempts[i] = from->failed_attempts.items[i];
        attempts[i].server_name = keep_string(exchange, attempts[i].server_name) ?: "";
        attempts[i].cause = keep_string(exchange, attempts[i].cause);
    }
    outcome->failed_attempts.items = attempts;
    outcome->failed_attempts.count = count;
}

void fetch_detach(struct fetch **attached)
{
    struct fetch *fetch = *attached;
    if (!fetch)
        return;
    *attached = NULL;
    fetch->attached = NULL;
    fetch->reader = NULL;
    condition_broadcast(&fetch->changed);
    if (fetch->has_ended)
        destroy(fetch);
    strand_unpin(strand_current());
}

static int await_state(struct fetch *fetch, uint64_t until_ns)
{
    for (;;) {
        while (fetch->interims_relayed < fetch->interim_count)
            TRY(exchange_write_head(fetch->attached, &fetch->interims[fetch->interims_relayed++]));
        if (fetch->state != FETCH_WAITING)
            return 0;
        TRY(condition_wait(&fetch->changed, "cache fill", until_ns));
    }
}

int fetch_await(struct fetch *fetch, uint64_t until_ns, struct fetch_answer *answer)
{
    int result = await_state(fetch, until_ns);
    share_outcome(fetch);
    *answer =
        (struct fetch_answer){fetch->state, fetch->upstream_status, &fetch->head, &fetch->trailers};
    return result;
}

static bool has_news(const struct fetch *fetch)
{
    return buffer_size(fetch->pending) > 0 || fetch->is_whole || fetch->has_ended;
}

/* A writer is flushed before a wait for the upstream. */
static int await_news(struct fetch *fetch)
{
    struct exchange *exchange = fetch->attached;
    if (!has_news(fetch) && exchange_has_writer(exchange)) {
        int result = condition_wait(&fetch->changed, "response", exchange_flush_due_ns(exchange));
        TRY(result == -ETIME ? exchange_flush(exchange) : result);
    }
    return has_news(fetch) ? 0 : condition_wait(&fetch->changed, "response", NEVER);
}

int fetch_relay_body(struct fetch *fetch)
{
    struct exchange *exchange = fetch->attached;
    while (!exchange->channel->write_ended) {
        TRY(await_news(fetch));
        AT_EXIT(buffer_give) struct buffer *piece = fetch->pending;
        fetch->pending = NULL;
        condition_broadcast(&fetch->changed);
        if (fetch->is_whole && fetch->trailers.count == 0)
            return exchange_write_last(exchange, buffer_slice(piece));
        if (piece)
            TRY(exchange_write_body(exchange, buffer_slice(piece)));
        else if (fetch->is_whole)
            return exchange_write_end(exchange, &fetch->trailers);
        else if (fetch->has_ended)
            return fetch_pass_on_failure(fetch);
    }
    return 0;
}

int fetch_pass_on_failure(struct fetch *fetch)
{
    while (!fetch->has_ended)
        TRY(condition_wait(&fetch->changed, "cache fill", NEVER));
    share_outcome(fetch);
    struct exchange *exchange = fetch->attached;
    const struct exchange_outcome *from = &fetch->exchange.outcome;
    exchange->outcome.retry_after_s = from->retry_after_s;
    return exchange_fail(exchange, from->failure ?: FAILURE_RESPONSE_INCOMPLETE,
                         keep_string(exchange, from->cause));
}
