#include "server/attempt.h"

#include "http/deadline.h"
#include "server/blame.h"
#include "server/route.h"

/* A body this small is written at once. A larger one could block while an early answer waits. */
enum { INLINE_BODY_LIMIT = 16 << 10, INTERIM_RESPONSE_LIMIT = 256 };

static const struct route_timeouts *timeouts_of(const struct attempt *attempt)
{
    return &attempt->exchange->route->config->timeouts;
}

static void observe(const struct attempt *attempt, enum stage stage, uint64_t duration_ns)
{
    metric_observe(attempt->exchange->upstream->stages[stage], duration_ns);
}

/* Returns a negative code. An interruption is not the server's fault. */
static int blame(struct attempt *attempt, int error, enum failure failure)
{
    if (error == -ECANCELED || error == -ETIMEDOUT || attempt->failure)
        return error;
    /* The server is told the deadline rounded down, so it may give up just before weft does. */
    if (clock_between(fiber_now(), attempt->scope.deadline_ns) < 2 * MILLISECOND)
        return -ETIMEDOUT;
    attempt->error = error;
    attempt->failure = failure;
    attempt->cause =
        attempt->call.channel ? attempt->call.channel->cause : attempt->call.report.cause;
    if (!attempt->cause && failure == FAILURE_INTERNAL)
        attempt->cause = error_text(error);
    return error;
}

void attempt_begin(struct attempt *attempt, struct replay *body, struct upstream_server *server)
{
    memset(attempt, 0, offsetof(struct attempt, scope));
    attempt->exchange = body->exchange;
    attempt->body = body;
    attempt->server = server;
    attempt->request_ended_ns = NEVER;
    attempt->call.channel = NULL;
    scope_enter(&attempt->scope, "attempt", SCOPE_FAIL_FAST, NEVER);
}

void attempt_end(struct attempt *attempt)
{
    scope_leave(&attempt->scope);
    http_call_close(&attempt->call);

    enum attempt_result result = attempt->done ? ATTEMPT_RESULT_SUCCESS : ATTEMPT_RESULT_CANCELLED;
    if (attempt->failure || (attempt->answered_ns && attempt->response.status >= 500))
        result = ATTEMPT_RESULT_FAILURE;
    metric_count(attempt->server->attempts, result);
    if (attempt->done)
        observe(attempt, STAGE_TRANSFER, clock_between(attempt->answered_ns, fiber_now()));
}

static int open_call(struct attempt *attempt, const struct http_call_options *options)
{
    struct http_call *call = &attempt->call;
    int result = http_call_open(call, attempt->server->pool, options);
    if (result < 0)
        return blame(attempt, result, failure_of_connecting(result));
    if (call->report.connect_ns)
        observe(attempt, STAGE_CONNECT, call->report.connect_ns);
    if (call->report.handshake_ns)
        observe(attempt, STAGE_TLS_HANDSHAKE, call->report.handshake_ns);
    http_set_write_timeout(call->channel, timeouts_of(attempt)->idle_ns);
    return 0;
}

/* A failed write ends only the upload, because the server's early answer may be waiting to be read.
 * A server that neither reads nor answers ends the attempt. */
static int end_upload(struct attempt *attempt, int written)
{
    attempt->request_ended_ns = fiber_now();
    if (written == -ETIME && !attempt->answered_ns)
        return blame(attempt, written, FAILURE_WRITE_TIMEOUT);
    return written == -ENOMEM ? blame(attempt, written, FAILURE_INTERNAL) : 0;
}

static int upload(void *argument)
{
    struct attempt *attempt = argument;
    struct http_channel *server = attempt->call.channel;
    struct slice piece;
    ssize_t size;
    for (uint64_t position = 0; (size = replay_read(attempt->body, &position, &piece)) > 0;) {
        int written = http_write_body(server, piece);
        if (written < 0)
            return end_upload(attempt, written);
    }
    TRY(size);
    int written = http_write_end(server, &attempt->exchange->client->trailers);
    return end_upload(attempt, written < 0 ? written : http_drain(server));
}

static int write_whole_body(struct attempt *attempt)
{
    TRY(http_write_body(attempt->call.channel, buffer_slice(attempt->body->kept)));
    return http_write_end(attempt->call.channel, &attempt->exchange->client->trailers);
}

static int send_request(struct attempt *attempt)
{
    struct exchange *exchange = attempt->exchange;
    if (attempt->scope.deadline_ns != NEVER)
        TRY(http_timeout_set(&exchange->request.fields, exchange->arena,
                             clock_between(fiber_now(), attempt->scope.deadline_ns)));
    struct http_head request = exchange->request;
    request.closes = false;
    if (request.authority.size == 0)
        request.authority = slice_of(attempt->server->url->authority);

    attempt->sent = true;
    int written = http_write_head(attempt->call.channel, &request);
    if (written < 0 || !request.has_body)
        return end_upload(attempt, written);
    if (replay_is_whole(attempt->body) && buffer_size(attempt->body->kept) <= INLINE_BODY_LIMIT)
        return end_upload(attempt, write_whole_body(attempt));
    return scope_spawn(&attempt->scope, "upload", upload, attempt, NULL);
}

/* The response timeout runs from the request's last byte, which may be yet to come. */
static int read_head(struct attempt *attempt)
{
    uint64_t timeout_ns = timeouts_of(attempt)->response_ns;
    int result;
    do {
        uint64_t from_ns =
            attempt->request_ended_ns == NEVER ? fiber_now() : attempt->request_ended_ns;
        result = http_read_head(attempt->call.channel, &attempt->response,
                                clock_after(from_ns, timeout_ns));
    } while (result == -ETIME && clock_after(attempt->request_ended_ns, timeout_ns) > fiber_now());
    if (LIKELY(result == 0))
        return 0;
    attempt->stale = http_call_was_stale(&attempt->call, result);
    return blame(attempt, result, failure_of_response_head(result));
}

int attempt_await_head(struct attempt *attempt, const struct http_call_options *options)
{
    TRY(open_call(attempt, options));
    uint64_t began_ns = fiber_now();
    TRY(send_request(attempt));
    TRY(read_head(attempt));
    for (unsigned count = 0; http_status_is_interim(attempt->response.status); count++) {
        if (count == INTERIM_RESPONSE_LIMIT) {
            attempt->call.channel->cause = "Too many interim responses";
            return blame(attempt, -ERROR_MALFORMED, FAILURE_PROTOCOL);
        }
        TRY(exchange_write_head(attempt->exchange, &attempt->response));
        TRY(read_head(attempt));
    }
    attempt->answered_ns = fiber_now();
    attempt->done = !attempt->response.has_body;
    observe(attempt, STAGE_UPSTREAM_WAIT,
            clock_between(attempt->request_ended_ns == NEVER ? began_ns : attempt->request_ended_ns,
                          attempt->answered_ns));
    return 0;
}

ssize_t attempt_read_body(struct attempt *attempt, struct slice *piece)
{
    ssize_t size = exchange_await_piece(attempt->exchange, attempt->call.channel, piece,
                                        timeouts_of(attempt)->idle_ns);
    attempt->done = attempt->call.channel->read_ended;
    return size < 0 ? blame(attempt, (int)size, failure_of_response_body((int)size)) : size;
}

void attempt_finish_upload(struct attempt *attempt)
{
    if (LIKELY(attempt->request_ended_ns != NEVER))
        return;
    const struct exchange *exchange = attempt->exchange;
    bool withheld =
        http_expects_continue(&exchange->request) && !attempt->body->kept && !attempt->body->lost;
    if (attempt->response.status < 300 && !attempt->response.closes && !withheld)
        IGNORE(scope_join(&attempt->scope));
}
