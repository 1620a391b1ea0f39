#include "load/http/driver.h"

#include "base/text.h"
#include "http/deadline.h"
#include "load/result/op_stats.h"
#include "sched/scope.h"

/* A larger body may not fit in the socket's buffers, and a server may answer, or echo, before it
 * has read it all. So such a body is written while the response is read. */
enum { INLINE_BODY_LIMIT = 16 << 10 };

enum { ARENA_SIZE = 8 << 10, INSPECTED_BODY_LIMIT = INSPECTED_BODY_LIMIT_MIB << 20 };

/* See may_resend. */
enum { SPARE_RESENDS = 10 };

#define FIRST_BACK_OFF_NS MILLISECOND

struct transfer {
    struct attempt *attempt;
    struct arena *arena;
    struct http_call call;
    bool connected, answered;
    unsigned unanswered_resends; /* since the line last had an answer */
    uint64_t answers_seen;
};

static uint64_t limit_of(const struct attempt *attempt)
{
    return MIN(attempt->timeout_at_ns, attempt->deadline_at_ns);
}

static int write_head(struct transfer *transfer)
{
    const struct attempt *attempt = transfer->attempt;
    const struct http_head *head = &attempt->request->head;
    if (attempt->deadline_at_ns == NEVER)
        return http_write_head(transfer->call.channel, head);

    struct http_head own = *head;
    own.fields = (struct http_fields){0};
    for (uint32_t i = 0; i < head->fields.count; i++)
        TRY(http_fields_append(&own.fields, transfer->arena, head->fields.items[i]));
    uint64_t left_ns = clock_between(fiber_now(), attempt->deadline_at_ns);
    TRY(http_timeout_set(&own.fields, transfer->arena, left_ns));
    return http_write_head(transfer->call.channel, &own);
}

static int write_body(void *argument)
{
    struct transfer *transfer = argument;
    TRY(http_write_body(transfer->call.channel, transfer->attempt->request->body));
    return http_write_end(transfer->call.channel, NULL);
}

static void inspect(struct attempt *attempt, const struct http_head *head,
                    const struct http_fields *trailers, const struct text *body)
{
    struct http_response response = {attempt->request, head, trailers, text_slice(body)};
    struct inspection inspection =
        body->failed || body->size > INSPECTED_BODY_LIMIT
            ? (struct inspection){ERROR_KIND_VERIFY, .detail = "the body is too large to look into"}
            : script_inspect(attempt->op->script, attempt->user, &response);
    attempt->is_whole = true;
    attempt->has_bad_status = inspection.has_bad_status;
    attempt->cause = inspection.cause;
    attempt->detail = inspection.detail;
    attempt->check = inspection.check;
    if (UNLIKELY(http_fields_has(&head->fields, HTTP_SERVER_TIMING)))
        op_stats_add_server_timing(attempt->stats, &head->fields,
                                   clock_between(attempt->due_ns, fiber_now()));
}

static int read_response(struct transfer *transfer)
{
    struct attempt *attempt = transfer->attempt;
    struct http_channel *channel = transfer->call.channel;
    struct http_head head;
    do {
        TRY(http_read_head(channel, &head, NEVER));
        transfer->answered = true;
    } while (http_status_is_interim(head.status));
    attempt->status = head.status;
    attempt->connection->answers++;

    TEXT(body);
    bool keeps = attempt->op->script && script_needs_body(attempt->op->script);
    struct slice piece;
    ssize_t size;
    while ((size = http_read_body(channel, &piece, NEVER)) > 0) {
        attempt->body_bytes_received += (uint64_t)size;
        if (keeps && body.size <= INSPECTED_BODY_LIMIT)
            text_add(&body, piece);
    }
    TRY(size);
    inspect(attempt, &head, &channel->trailers, &body);
    return 0;
}

static int open_call(struct transfer *transfer)
{
    struct attempt *attempt = transfer->attempt;
    struct http_call_options options = {
        .arena = transfer->arena,
        .connect_until_ns = limit_of(attempt),
        .reuse = attempt->op->repeatable ? HTTP_REUSE_FREELY : HTTP_REUSE_CHECKED,
    };
    int result = http_call_open(&transfer->call, attempt->connection->pool, &options);
    transfer->connected = result == 0;
    attempt->held |= transfer->call.held;
    attempt->allowed_streams = transfer->call.allowed_streams;
    attempt->connections_opened += transfer->connected && http_call_is_first(&transfer->call);
    return result;
}

static int send_request(struct transfer *transfer, struct scope *exchange)
{
    TRY(write_head(transfer));
    return transfer->attempt->request->body.size <= INLINE_BODY_LIMIT
               ? write_body(transfer)
               : scope_spawn(exchange, "upload", write_body, transfer, NULL);
}

/* Leaving `exchange` ends an upload that the response has overtaken. If the server will take no
 * more of the request, its answer or its reason is there to be read. */
static int send_and_receive(struct transfer *transfer)
{
    SCOPE(exchange, SCOPE_SUPERVISE, limit_of(transfer->attempt));
    TRY(open_call(transfer));
    int result = send_request(transfer, &exchange);
    return result == 0 || error_kind_of(result) == ERROR_KIND_RESET ? read_response(transfer)
                                                                    : result;
}

static int transfer_once(struct transfer *transfer)
{
    int result = send_and_receive(transfer);
    const struct http_channel *channel = transfer->call.channel;
    if (result < 0)
        transfer->attempt->detail = channel ? channel->cause : transfer->call.report.cause;
    transfer->attempt->bytes_sent += channel ? channel->bytes_written : 0;
    http_call_close(&transfer->call);
    return result;
}

/* A server that takes one request a connection turns the last of a line's away once for each of the
 * others. So that many resends are allowed, and more for as long as the others get answers. */
static bool may_resend(const struct transfer *transfer, int error)
{
    const struct attempt *attempt = transfer->attempt;
    unsigned others = attempt->connection->depth - 1;
    if (transfer->answered)
        return false;
    if (error == -ERROR_REFUSED)
        return transfer->unanswered_resends < SPARE_RESENDS;
    if (error == -ERROR_GOING_AWAY)
        return transfer->unanswered_resends < others + SPARE_RESENDS;
    return attempt->op->repeatable && http_call_was_stale(&transfer->call, error) &&
           transfer->unanswered_resends <= others;
}

/* A server that keeps refusing streams is given time to make room. */
static int back_off(const struct transfer *transfer, int error)
{
    if (error != -ERROR_REFUSED || transfer->unanswered_resends == 0)
        return 0;
    SCOPE(pause, SCOPE_SUPERVISE, limit_of(transfer->attempt));
    return fiber_sleep_until(fiber_after(FIRST_BACK_OFF_NS << (transfer->unanswered_resends - 1)));
}

static int transfer_with_resends(struct transfer *transfer)
{
    struct attempt *attempt = transfer->attempt;
    for (;; attempt->resends++, transfer->unanswered_resends++) {
        int result = transfer_once(transfer);
        if (transfer->answers_seen != attempt->connection->answers)
            transfer->unanswered_resends = 0;
        transfer->answers_seen = attempt->connection->answers;
        if (result == 0 || !may_resend(transfer, result))
            return result;
        TRY(back_off(transfer, result));
    }
}

/* An attempt that was resent, or that waited for a stream, has reached the server. */
static bool never_connected(const struct transfer *transfer)
{
    return !transfer->connected && !transfer->attempt->held && transfer->attempt->resends == 0;
}

static void classify_failure(const struct transfer *transfer, int error)
{
    struct attempt *attempt = transfer->attempt;
    attempt->cause = error_kind_of(error);
    if (attempt->cause == ERROR_KIND_OTHER)
        attempt->detail = error_text(error);
    else if (attempt->cause == ERROR_KIND_NO_H2)
        attempt->detail = NULL;
    else if (attempt->cause == ERROR_KIND_RESET && transfer->answered)
        attempt->cause = ERROR_KIND_TRUNCATED;
    else if (attempt->cause == ERROR_KIND_TIMEOUT && never_connected(transfer))
        attempt->cause = ERROR_KIND_CONNECT_TIMEOUT;
    else if (attempt->cause == ERROR_KIND_TIMEOUT &&
             attempt->deadline_at_ns < attempt->timeout_at_ns)
        attempt->cause = ERROR_KIND_DEADLINE;
}

int attempt_run(struct attempt *attempt)
{
    ARENA(arena, ARENA_SIZE);
    struct transfer transfer; /* large, and http_call_open fills in most of it */
    transfer.attempt = attempt;
    transfer.arena = &arena;
    transfer.answered = false;
    transfer.unanswered_resends = 0;
    transfer.answers_seen = attempt->connection->answers;

    int result = transfer_with_resends(&transfer);
    if (result == -ECANCELED)
        return result;
    if (result < 0)
        classify_failure(&transfer, result);
    return 0;
}
