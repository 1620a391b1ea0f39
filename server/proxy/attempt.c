#include "server/proxy/attempt.h"

#include "http/deadline.h"
#include "server/request/body_writer.h"
#include "server/request/failure_map.h"
#include "server/request/route.h"
#include "server/request/span.h"

/* A body this small is written at once. A larger one could block while an early answer waits. */
enum { INLINE_BODY_LIMIT = 16 << 10, INTERIM_RESPONSE_LIMIT = 256 };

/* How often, within a response timeout, weft looks whether a large request is still being read. */
enum { DELIVERY_LOOKS = 8 };

/* A server is told its time rounded down, so it may give up this much before weft does. */
#define ROUNDING_NS (2 * MILLISECOND)

/* An upload that lasts is no measure of the upstream's load. */
#define LONG_UPLOAD_NS (100 * MILLISECOND)

static const struct route_timeouts *timeouts_of(const struct proxy_attempt *attempt)
{
    return &attempt->exchange->route->config->timeouts;
}

static void observe(const struct proxy_attempt *attempt, enum upstream_stage stage,
                    uint64_t duration_ns)
{
    metric_observe(attempt->request->upstream->stages[stage], duration_ns);
}

static bool is_at(uint64_t limit_ns)
{
    return clock_between(fiber_now(), limit_ns) < ROUNDING_NS;
}

/* The setting whose time has run out, or NULL if the failure is no timeout. */
static const char *name_timeout(const struct proxy_attempt *attempt)
{
    struct exchange *exchange = attempt->exchange;
    const struct route_timeouts *timeouts = timeouts_of(attempt);
    if (attempt->failure == FAILURE_READ_TIMEOUT || attempt->failure == FAILURE_WRITE_TIMEOUT)
        return exchange_name_limit(exchange, "timeouts.idle", duration_format(timeouts->idle_ns));
    if (attempt->failure != FAILURE_CONNECTION_TIMEOUT &&
        attempt->failure != FAILURE_RESPONSE_TIMEOUT)
        return NULL;
    if (is_at(attempt->try_ends_ns))
        return exchange_name_limit(exchange, "retries.per_try",
                                   duration_format(exchange->route->config->retries.per_try_ns));
    return attempt->failure == FAILURE_CONNECTION_TIMEOUT
               ? exchange_name_limit(exchange, "timeouts.connect",
                                     duration_format(timeouts->connect_ns))
               : exchange_name_limit(exchange, "timeouts.response",
                                     duration_format(timeouts->response_ns));
}

static const char *find_cause(const struct proxy_attempt *attempt)
{
    const char *cause =
        attempt->call.channel ? attempt->call.channel->cause : attempt->call.report.cause;
    const char *timeout = name_timeout(attempt);
    if (cause && timeout)
        return ARENA_JOIN(attempt->exchange->arena, slice_of(cause), SLICE("; "), slice_of(timeout),
                          SLICE("\0"))
            .data;
    if (cause || timeout)
        return cause ? cause : timeout;
    return attempt->failure == FAILURE_INTERNAL ? error_text(attempt->error) : NULL;
}

/* Returns a negative code. An interruption is not the server's fault. */
static int fail(struct proxy_attempt *attempt, int error, enum failure failure)
{
    if (error == -ECANCELED || error == -ETIMEDOUT || attempt->failure)
        return error;
    if (is_at(attempt->scope.deadline_ns))
        return -ETIMEDOUT;
    attempt->error = error;
    if (!attempt->answered_ns)
        attempt->call_failure = http_call_classify(&attempt->call, error);
    attempt->failure = failure;
    attempt->cause = find_cause(attempt);
    return error;
}

void attempt_begin(struct proxy_attempt *attempt, struct proxy_request *request,
                   struct timing *timing)
{
    memset(attempt, 0, offsetof(struct proxy_attempt, permit));
    attempt->request = request;
    attempt->exchange = request->exchange;
    attempt->number = ++request->attempt_count;
    attempt->timing = timing;
    attempt->request_ended_ns = NEVER;
    attempt->permit.concurrency = NULL;
    attempt->call.channel = NULL;
    scope_enter(&attempt->scope, "attempt", SCOPE_FAIL_FAST, NEVER);
}

static enum attempt_result result_of(const struct proxy_attempt *attempt)
{
    if (attempt->failure == FAILURE_INTERNAL)
        return ATTEMPT_RESULT_CANCELLED;
    if (attempt->failure || (attempt->answered_ns && attempt->response.status >= 500))
        return ATTEMPT_RESULT_FAILURE;
    bool succeeded = attempt->done || (attempt->answered_ns && attempt->response.upgrades);
    return succeeded ? ATTEMPT_RESULT_SUCCESS : ATTEMPT_RESULT_CANCELLED;
}

/* Whether the client has used up more than a tenth of the deadline, sending a buffered body. */
static bool had_short_deadline(const struct proxy_attempt *attempt)
{
    return attempt->request->receiving_ns >
           clock_between(attempt->exchange->began_ns, attempt->scope.deadline_ns) / 10;
}

/* What the attempt shows of the server's health. A client's leaving or its own deadline does not
 * count, nor a deadline of which the request has spent some in weft. */
static enum server_outcome server_outcome_of(const struct proxy_attempt *attempt)
{
    const struct exchange *exchange = attempt->exchange;
    if (attempt->failure) {
        return attempt_met_routine_close(attempt) || attempt->failure == FAILURE_INTERNAL
                   ? SERVER_IGNORED
                   : SERVER_GATEWAY_ERROR;
    }
    if (attempt->answered_ns) {
        unsigned status = attempt->response.status;
        if (status == 504 && exchange->has_client_deadline)
            return SERVER_IGNORED;
        return status < 500                     ? SERVER_OK
               : status >= 502 && status <= 504 ? SERVER_GATEWAY_ERROR
                                                : SERVER_HTTP_5XX;
    }
    bool kept_waiting = !attempt->sent || attempt->request_ended_ns != NEVER;
    return kept_waiting && is_at(attempt->scope.deadline_ns) && !exchange->has_client_deadline &&
                   !attempt->timing->queue_ns && !had_short_deadline(attempt)
               ? SERVER_GATEWAY_ERROR
               : SERVER_IGNORED;
}

void attempt_end(struct proxy_attempt *attempt)
{
    enum server_outcome outcome = server_outcome_of(attempt);
    scope_leave(&attempt->scope);
    if (UNLIKELY(attempt->span))
        span_close(attempt->span, attempt->answered_ns ? attempt->response.status : 0,
                   attempt->failure, attempt->cause);
    http_call_close(&attempt->call);
    if (UNLIKELY(attempt->bound))
        bound_connection_keep(attempt->exchange->client, attempt->bound);
    permit_report(&attempt->permit, OUTCOME_IGNORED);
    permit_release(&attempt->permit);
    if (!attempt->server)
        return;

    metric_count(attempt->server->attempts, result_of(attempt));
    if (attempt->done)
        observe(attempt, STAGE_TRANSFER, clock_between(attempt->answered_ns, fiber_now()));
    upstream_release(attempt->request->upstream, attempt->server, outcome);
}

static const char *name_queue_limit(const struct proxy_attempt *attempt, uint64_t waited_ns)
{
    struct exchange *exchange = attempt->exchange;
    uint64_t timeout_ns = attempt->request->upstream->config->queue.timeout_ns;
    return waited_ns >= timeout_ns
               ? exchange_name_limit(exchange, "queue.timeout", duration_format(timeout_ns))
               : NULL;
}

static struct applicant applicant_of(const struct proxy_attempt *attempt)
{
    const struct exchange *exchange = attempt->exchange;
    return (struct applicant){exchange->route->config->priority, attempt->request->tenant,
                              exchange->has_client_deadline};
}

bool attempt_try_turn(struct proxy_attempt *attempt)
{
    return concurrency_limit_try(attempt->request->upstream->concurrency, applicant_of(attempt),
                                 &attempt->permit);
}

int attempt_await_turn(struct proxy_attempt *attempt)
{
    uint64_t began_ns = fiber_now();
    int result = concurrency_limit_acquire(attempt->request->upstream->concurrency,
                                           applicant_of(attempt), &attempt->permit);
    attempt->timing->queue_ns += clock_between(began_ns, fiber_now());
    if (result == -EBUSY || result == -ETIME) {
        attempt->failure = result == -EBUSY ? FAILURE_QUEUE_FULL : FAILURE_OVERLOADED;
        attempt->cause = name_queue_limit(attempt, clock_between(began_ns, fiber_now()));
        attempt->exchange->outcome.retry_after_s = 1;
    }
    span_add_wait(attempt->exchange, began_ns, attempt->failure);
    return result;
}

static int pick_server(struct proxy_attempt *attempt, uint64_t until_ns)
{
    const struct proxy_request *request = attempt->request;
    const struct client *client = attempt->exchange->client;
    attempt->bound =
        bound_connection_take(client, request->upstream, request->balancing, &attempt->server);
    if (attempt->bound)
        return 0;
    int result = upstream_pick(request->upstream, request->balancing, until_ns, &attempt->server);
    if (result == 0 && UNLIKELY(request_signs_in_connection(&attempt->exchange->request))) {
        attempt->bound = bound_connection_create(client, attempt->server->handle);
        return attempt->bound ? 0 : -ENOMEM;
    }
    if (result == -ERROR_DNS || result == -ETIME) {
        attempt->failure = FAILURE_DNS;
        attempt->cause = result == -ETIME ? "No name server has answered yet" : NULL;
    } else if (result == -EHOSTDOWN) {
        attempt->failure = FAILURE_UNAVAILABLE;
    }
    return result;
}

static int open_call(struct proxy_attempt *attempt, const struct http_call_options *options)
{
    struct http_call *call = &attempt->call;
    uint64_t began_ns = fiber_now();
    int result = upstream_open_call(attempt->server, call, options);
    uint64_t opening_ns = clock_between(began_ns, fiber_now());
    attempt->timing->tls_ns += MIN(opening_ns, call->report.handshake_ns);
    attempt->timing->connect_ns += clock_between(call->report.handshake_ns, opening_ns);
    if (result < 0)
        return fail(attempt, result, failure_of_connecting(result));
    if (call->report.connect_ns)
        observe(attempt, STAGE_CONNECT, call->report.connect_ns);
    if (call->report.handshake_ns)
        observe(attempt, STAGE_TLS_HANDSHAKE, call->report.handshake_ns);
    http_set_write_timeout(call->channel, timeouts_of(attempt)->idle_ns);
    return 0;
}

/* A failed write ends only the upload, because the server's early answer may be waiting to be read.
 * A server that neither reads nor answers ends the attempt. */
static int end_upload(struct proxy_attempt *attempt, int written)
{
    attempt->request_ended_ns = fiber_now();
    if (written == -ETIME && !attempt->answered_ns)
        return fail(attempt, written, FAILURE_WRITE_TIMEOUT);
    return written == -ENOMEM ? fail(attempt, written, FAILURE_INTERNAL) : 0;
}

static int write_trailers(struct proxy_attempt *attempt)
{
    return http_write_end(attempt->call.channel, &attempt->exchange->channel->trailers);
}

/* Returns a failure to read, and leaves one to write in `*written`. */
static ssize_t splice_upload(struct proxy_attempt *attempt, int *written)
{
    struct h1_splice splice;
    if (!h1_splice_open(&splice, attempt->exchange->channel, attempt->call.channel))
        return 0;
    ssize_t size = 0;
    while (*written == 0 && splice.remaining > 0 &&
           (size = replay_buffer_splice(attempt->request->body, &splice)) >= 0)
        *written = h1_splice_write(&splice);
    h1_splice_close(&splice);
    return size;
}

static int upload(void *argument)
{
    struct proxy_attempt *attempt = argument;
    struct replay_buffer *body = attempt->request->body;
    struct http_channel *server = attempt->call.channel;
    struct slice piece;
    ssize_t size;
    AT_EXIT(spool_reader_release) struct spool_reader reader = {0};
    while ((size = replay_buffer_read(body, &reader, &piece)) > 0) {
        int written = http_write_body(server, piece);
        if (written == 0 && replay_buffer_may_splice(body, &reader))
            TRY(splice_upload(attempt, &written));
        if (written < 0)
            return end_upload(attempt, written);
    }
    TRY(size);
    int written = write_trailers(attempt);
    if (written == 0)
        written = http_drain(server);
    attempt->undelivered = written == 0 ? http_call_undelivered(&attempt->call) : 0;
    return end_upload(attempt, written);
}

static int write_whole_body(struct proxy_attempt *attempt, struct slice body)
{
    TRY(http_write_body(attempt->call.channel, body));
    return write_trailers(attempt);
}

static int send_request(struct proxy_attempt *attempt)
{
    struct exchange *exchange = attempt->exchange;
    uint64_t limit_ns = MIN(attempt->scope.deadline_ns, attempt->try_ends_ns);
    if (limit_ns != NEVER) {
        int result =
            http_timeout_set_except(&exchange->request.fields, exchange->arena,
                                    clock_between(fiber_now(), limit_ns), exchange->ruled_names);
        if (result < 0)
            return result == -ETIMEDOUT ? fail(attempt, -ETIME, FAILURE_CONNECTION_TIMEOUT)
                                        : result;
    }
    struct http_head request = exchange->request;
    request.closes = false;
    if (request.authority.size == 0)
        request.authority = slice_of(attempt->server->url->authority);

    if (UNLIKELY(attempt->span))
        span_propagate(attempt->span, exchange, &request.fields);
    attempt->sent = true;
    int written = http_write_head(attempt->call.channel, &request);
    if (written < 0 || !request.has_body)
        return end_upload(attempt, written);
    struct slice body;
    if (replay_buffer_in_memory(attempt->request->body, &body) && body.size <= INLINE_BODY_LIMIT)
        return end_upload(attempt, write_whole_body(attempt, body));
    return scope_spawn(&attempt->scope, "upload", upload, attempt, NULL);
}

/* The response timeout runs from the request's last byte, which may be yet to come. */
static uint64_t response_due_ns(const struct proxy_attempt *attempt)
{
    uint64_t from_ns = attempt->request_ended_ns == NEVER ? fiber_now() : attempt->request_ended_ns;
    return MIN(attempt->try_ends_ns, clock_after(from_ns, timeouts_of(attempt)->response_ns));
}

/* The kernel takes megabytes at once. Until the server has too, the request has not ended. */
static void look_at_delivery(struct proxy_attempt *attempt)
{
    size_t before = attempt->undelivered;
    attempt->undelivered = before > 0 ? http_call_undelivered(&attempt->call) : 0;
    if (attempt->undelivered < before)
        attempt->request_ended_ns = fiber_now();
}

static uint64_t next_look_ns(const struct proxy_attempt *attempt)
{
    return attempt->request_ended_ns == NEVER || attempt->undelivered > 0
               ? fiber_after(timeouts_of(attempt)->response_ns / DELIVERY_LOOKS)
               : NEVER;
}

/* Under an adaptive limit, what takes far longer than usual must not starve the rest. */
static uint64_t permit_ends_ns(const struct proxy_attempt *attempt)
{
    const struct permit *permit = &attempt->permit;
    if (LIKELY(!permit->concurrency) || !permit->holds_place ||
        !concurrency_limit_is_adaptive(permit->concurrency))
        return NEVER;
    return attempt->request_ended_ns == NEVER ? permit->waiter.admitted_ns + LONG_UPLOAD_NS
                                              : permit->expires_ns;
}

static int read_head(struct proxy_attempt *attempt)
{
    int result;
    do {
        if (permit_ends_ns(attempt) <= fiber_now()) {
            if (attempt->request_ended_ns == NEVER)
                permit_report(&attempt->permit, OUTCOME_IGNORED);
            permit_release(&attempt->permit);
        }
        uint64_t due_ns = response_due_ns(attempt), permit_ns = permit_ends_ns(attempt);
        uint64_t look_ns = next_look_ns(attempt);
        result = http_read_head(attempt->call.channel, &attempt->response,
                                MIN(MIN(due_ns, permit_ns), look_ns));
        if (result == -ETIME)
            look_at_delivery(attempt);
    } while (result == -ETIME && response_due_ns(attempt) > fiber_now());
    if (LIKELY(result == 0))
        return 0;
    return fail(attempt, result,
                is_at(attempt->try_ends_ns) ? FAILURE_RESPONSE_TIMEOUT
                                            : failure_of_response_head(result));
}

/* The client hears from one attempt only, but gets its 100 from any. */
static int relay_interim(struct proxy_attempt *attempt)
{
    struct proxy_request *request = attempt->request;
    bool continues = attempt->response.status == 100;
    if (!request->interim_attempt)
        request->interim_attempt = attempt->number;
    bool is_wanted =
        request->interim_attempt == attempt->number || (continues && !request->has_continued);
    if (!is_wanted || attempt->exchange->outcome.status != 0)
        return 0;
    request->has_continued |= continues;
    return exchange_write_head(attempt->exchange, &attempt->response);
}

static int read_final_head(struct proxy_attempt *attempt)
{
    TRY(read_head(attempt));
    for (unsigned count = 0; http_status_is_interim(attempt->response.status); count++) {
        if (count == INTERIM_RESPONSE_LIMIT) {
            attempt->call.channel->cause = "Too many interim responses";
            return fail(attempt, -ERROR_MALFORMED, FAILURE_PROTOCOL);
        }
        TRY(relay_interim(attempt));
        TRY(read_head(attempt));
    }
    /* A server that obeys the time it was told has timed out, as if it had said nothing. */
    if (UNLIKELY(attempt->response.status == 504) &&
        is_at(MIN(attempt->scope.deadline_ns, attempt->try_ends_ns)))
        return fail(attempt, -ETIME, FAILURE_RESPONSE_TIMEOUT);
    return 0;
}

static enum outcome_kind outcome_of(const struct proxy_attempt *attempt, int result)
{
    if (result == 0 && !is_at(MIN(attempt->scope.deadline_ns, attempt->try_ends_ns)))
        return attempt->response.status == 429 || attempt->response.status >= 500
                   ? OUTCOME_IGNORED
                   : OUTCOME_ANSWERED;
    /* Before the end of the upload, the server was not yet expected to answer. */
    bool is_uploading = attempt->sent && attempt->request_ended_ns == NEVER;
    if (is_uploading || (is_at(attempt->scope.deadline_ns) && had_short_deadline(attempt)))
        return OUTCOME_IGNORED;
    bool gave_up = result == 0 || result == -ETIME || result == -ETIMEDOUT ||
                   attempt->scope.reason == CANCEL_PEER_LEFT;
    return gave_up ? OUTCOME_ABANDONED : OUTCOME_IGNORED;
}

static int send_and_await_head(struct proxy_attempt *attempt)
{
    uint64_t began_ns = fiber_now();
    int result = send_request(attempt);
    if (result == 0)
        result = read_final_head(attempt);
    attempt->timing->upstream_ns += clock_between(began_ns, fiber_now());
    TRY(result);
    attempt->answered_ns = fiber_now();
    attempt->done = !attempt->response.has_body;
    observe(attempt, STAGE_UPSTREAM_WAIT,
            clock_between(attempt->request_ended_ns == NEVER ? began_ns : attempt->request_ended_ns,
                          attempt->answered_ns));
    return 0;
}

static void open_span(struct proxy_attempt *attempt)
{
    struct exchange *exchange = attempt->exchange;
    struct span *span = attempt->span =
        span_open(exchange, attempt->is_hedge ? SPAN_HEDGE : SPAN_ATTEMPT, attempt->server_name);
    if (!span)
        return;
    span->is_secure = attempt->server->url->scheme == URL_HTTPS;
    span_describe(span, &exchange->request);
}

int attempt_await_head(struct proxy_attempt *attempt, struct http_call_options *options)
{
    attempt->try_ends_ns = fiber_after(attempt->exchange->route->config->retries.per_try_ns);
    options->connect_until_ns =
        MIN(attempt->try_ends_ns, fiber_after(timeouts_of(attempt)->connect_ns));
    TRY(pick_server(attempt, options->connect_until_ns));
    attempt->server_name =
        arena_string(attempt->exchange->arena, slice_of(attempt->server->name.text));
    if (!attempt->server_name)
        return -ENOMEM;
    attempt->exchange->outcome.server_name = attempt->server_name;
    attempt->timing->attempts++;
    if (UNLIKELY(attempt->exchange->trace))
        open_span(attempt);
    options->private_connection = attempt->bound ? &attempt->bound->connection : NULL;

    int result = open_call(attempt, options);
    if (result == 0)
        result = send_and_await_head(attempt);
    if (attempt->permit.concurrency)
        permit_report(&attempt->permit, outcome_of(attempt, result));
    return result;
}

static ssize_t note_piece(struct proxy_attempt *attempt, ssize_t size)
{
    attempt->done = attempt->call.channel->read_ended;
    return size < 0 ? fail(attempt, (int)size, failure_of_response_body((int)size)) : size;
}

ssize_t attempt_read_body(struct proxy_attempt *attempt, struct slice *piece)
{
    if (UNLIKELY(exchange_has_writer(attempt->exchange))) {
        ssize_t size =
            http_read_body(attempt->call.channel, piece, exchange_flush_due_ns(attempt->exchange));
        if (size != -ETIME)
            return note_piece(attempt, size);
        TRY(exchange_flush(attempt->exchange));
    }
    return attempt_await_piece(attempt, piece);
}

ssize_t attempt_await_piece(struct proxy_attempt *attempt, struct slice *piece)
{
    return note_piece(attempt, exchange_await_piece(attempt->exchange, attempt->call.channel, piece,
                                                    timeouts_of(attempt)->idle_ns));
}

ssize_t attempt_splice_body(struct proxy_attempt *attempt, struct h1_splice *splice)
{
    return note_piece(attempt, h1_splice_read(splice, fiber_after(timeouts_of(attempt)->idle_ns)));
}

void attempt_finish_upload(struct proxy_attempt *attempt)
{
    if (LIKELY(attempt->request_ended_ns != NEVER))
        return;
    const struct exchange *exchange = attempt->exchange;
    bool withheld = http_expects_continue(&exchange->request) && !attempt->request->body->kept &&
                    !attempt->request->body->lost;
    if (attempt->response.status < 300 && !attempt->response.closes && !withheld)
        IGNORE(scope_join(&attempt->scope));
}
