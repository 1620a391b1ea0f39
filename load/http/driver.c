#include "load/http/driver.h"

#include "base/text.h"
#include "http/deadline.h"
#include "http/trace_context.h"
#include "load/http/cache_status.h"
#include "load/http/print.h"
#include "load/http/redirect.h"
#include "load/http/stream.h"
#include "load/http/trace.h"
#include "load/http/transport.h"
#include "load/script/detail.h"
#include "load/script/script_internal.h"
#include "load/stats/server_timing.h"
#include "sched/scope.h"

/* A larger body may not fit in the socket's buffers, and a server may answer, or echo, before it
 * has read it all. So such a body is written while the response is read. */
enum { INLINE_BODY_LIMIT = 16 << 10 };

enum { ARENA_SIZE = 8 << 10, INSPECTED_BODY_LIMIT = INSPECTED_BODY_LIMIT_MIB << 20 };

/* See may_resend. */
enum { SPARE_RESENDS = 10 };

#define FIRST_BACK_OFF_NS MILLISECOND

/* One attempt, which may send its request more than once, and follow redirects. */
struct transfer {
    const struct load_attempt *attempt;
    const struct http_request *request;
    struct http_target_connection *connection;
    struct sample *sample;
    struct arena *arena;
    struct http_call *call;
    bool connected, answered;
    unsigned unanswered_resends; /* since the connection last had an answer */
    uint64_t answers_seen;
    uint64_t began_ns;
    const struct tracer *tracer;
    struct scope *exchange;
    const struct body_file *unreadable;
    struct redirect_chain redirects;
    const struct http_overlay *overlay; /* or NULL */
};

static uint64_t limit_of(const struct load_attempt *attempt)
{
    return MIN(attempt->timeout_at_ns, attempt->deadline_at_ns);
}

static __attribute__((noinline)) void trace_request(const struct transfer *transfer,
                                                    const struct http_head *head)
{
    const struct http_request *request = transfer->request;
    TEXT(described);
    if (request->segments)
        body_describe(request->segments, &described);
    http_trace_request(transfer->tracer, transfer->attempt->user, head,
                       request->segments ? text_slice(&described) : request->body);
}

static int set_traceparent(struct http_fields *fields, const struct trace_context *trace,
                           struct arena *arena)
{
    char *value = arena_allocate(arena, TRACEPARENT_SIZE);
    if (!value)
        return -ENOMEM;
    http_fields_remove_named(fields, TRACEPARENT);
    return http_fields_add(fields, arena, TRACEPARENT, traceparent_format(trace, value));
}

static int write_head(struct transfer *transfer)
{
    const struct load_attempt *attempt = transfer->attempt;
    const struct http_head *head = &transfer->request->head;
    uint64_t until_ns = transfer->overlay ? limit_of(attempt) : attempt->deadline_at_ns;
    if (until_ns == NEVER && !attempt->trace)
        return http_write_head(transfer->call->channel, head);

    struct http_head own = *head;
    TRY(http_fields_copy(&own.fields, &head->fields, transfer->arena));
    if (attempt->trace)
        TRY(set_traceparent(&own.fields, attempt->trace, transfer->arena));
    if (until_ns != NEVER && transfer->overlay)
        TRY(transfer->overlay->add_deadline(&own.fields, transfer->arena, until_ns));
    else if (until_ns != NEVER)
        TRY(http_timeout_set(&own.fields, transfer->arena, clock_between(fiber_now(), until_ns)));
    return http_write_head(transfer->call->channel, &own);
}

/* The server would wait for the rest of a body that cannot be read, so that ends the exchange. */
static int write_segments(struct transfer *transfer)
{
    int result =
        body_write(transfer->request->segments, transfer->call->channel, &transfer->unreadable);
    if (transfer->unreadable)
        scope_cancel(transfer->exchange, CANCEL_SIBLING_FAILED);
    return result;
}

static int write_body(void *argument)
{
    struct transfer *transfer = argument;
    if (LIKELY(!transfer->request->segments))
        return http_write_last(transfer->call->channel, transfer->request->body);
    TRY(write_segments(transfer));
    return http_write_end(transfer->call->channel, NULL);
}

static void record_server_timing(const struct load_attempt *attempt,
                                 const struct http_fields *fields)
{
    uint64_t response_ns = clock_between(attempt->due_ns, fiber_now());
    struct timing_sums response = {.response_ns = (double)response_ns};
    for (uint32_t i = 0; i < fields->count; i++)
        if (fields->items[i].known == HTTP_SERVER_TIMING)
            server_timing_parse(attempt->server_timing, fields->items[i].value, &response);
    if (response.count > 0)
        server_timing_add(attempt->server_timing, coarse_bucket_of(response_ns), &response);
}

static void inspect(const struct transfer *transfer, const struct http_response *response,
                    bool is_too_large)
{
    const struct load_attempt *attempt = transfer->attempt;
    struct sample *sample = transfer->sample;
    const struct http_head *head = response->head;
    struct inspection inspection =
        is_too_large
            ? (struct inspection){ERROR_KIND_VERIFY, .detail = "the body is too large to look into"}
            : script_inspect(attempt->op->script, attempt->user, response);
    sample->is_complete = true;
    sample_set_inspection(sample, inspection);
    if (UNLIKELY(http_fields_has(&head->fields, HTTP_SERVER_TIMING)))
        record_server_timing(attempt, &head->fields);
    sample->has_cache_outcome = cache_status_read(head, &sample->cache_outcome);
}

/* Sets `redirects.next`, unless the attempt ends here. */
static int follow(struct transfer *transfer, const struct http_response *response)
{
    struct sample *sample = transfer->sample;
    int result = redirect_follow(&transfer->redirects, transfer->attempt, response, transfer->arena,
                                 &sample->detail);
    if (result != -EINVAL)
        return result;
    transfer->attempt->user->status = sample->status;
    sample->is_complete = true;
    sample->cause = ERROR_KIND_REDIRECT;
    return 0;
}

static __attribute__((noinline)) int read_stream(const struct transfer *transfer,
                                                 const struct http_head *head)
{
    const struct load_attempt *attempt = transfer->attempt;
    struct sample *sample = transfer->sample;
    struct http_channel *channel = transfer->call->channel;
    AT_EXIT(event_inspector_release)
    struct event_inspector events = {attempt->op->script, .user = attempt->user};
    struct http_response response = {transfer->request, head, &channel->trailers,
                                     .events = &events};
    TRY(stream_read_events(attempt, channel, &response, transfer->began_ns, sample));
    if (sample->cause) {
        attempt->user->status = head->status;
        sample->is_complete = true;
    } else {
        inspect(transfer, &response, false);
    }
    return 0;
}

static int read_response(struct transfer *transfer)
{
    struct sample *sample = transfer->sample;
    struct http_channel *channel = transfer->call->channel;
    struct http_head head;
    do {
        TRY(http_read_head(channel, &head, NEVER));
        transfer->answered = true;
    } while (http_status_is_interim(head.status));
    sample->status = head.status;
    sample->first_byte_ns = MAX(clock_between(transfer->began_ns, fiber_now()), 1);
    transfer->connection->answers++;
    if (UNLIKELY(transfer->overlay))
        return transfer->overlay->read_body(transfer->attempt, channel, &head, transfer->began_ns,
                                            sample);

    TEXT(body);
    const struct script *script = transfer->attempt->op->script;
    /* A redirect or an error has an ordinary body. */
    if (script && UNLIKELY(script->stream) && head.status / 100 == 2)
        return read_stream(transfer, &head);
    bool redirects = UNLIKELY(transfer->request->redirects) && is_redirect(&head);
    bool keeps = (script && script->needs_body && !redirects) || transfer->tracer;
    uint64_t earlier_size = sample->body_bytes_received;
    struct slice piece;
    ssize_t size;
    while ((size = http_read_body(channel, &piece, NEVER)) > 0) {
        sample->body_bytes_received += (uint64_t)size;
        if (keeps && body.size <= INSPECTED_BODY_LIMIT)
            text_add(&body, piece);
    }
    TRY(size);
    struct http_response response = {transfer->request, &head, &channel->trailers,
                                     .body = text_slice(&body)};
    if (UNLIKELY(transfer->tracer))
        http_trace_response(transfer->tracer, transfer->attempt->user, &response,
                            sample->body_bytes_received - earlier_size);
    if (redirects)
        return follow(transfer, &response);
    inspect(transfer, &response,
            (body.failed || body.size > INSPECTED_BODY_LIMIT) && script && script->needs_body);
    return 0;
}

static int open_call(struct transfer *transfer)
{
    const struct load_attempt *attempt = transfer->attempt;
    struct sample *sample = transfer->sample;
    struct http_call_options options = {
        .arena = transfer->arena,
        .connect_until_ns = limit_of(attempt),
        .reuse = transfer->request->is_idempotent ? HTTP_REUSE_FREELY : HTTP_REUSE_CHECKED,
    };
    int result = http_call_open(transfer->call, transfer->connection->pool, &options);
    transfer->connected = result == 0;
    sample->waited_for_stream |= transfer->call->held;
    sample->allowed_streams = transfer->call->allowed_streams;
    sample->connections_opened += transfer->connected && http_call_is_first(transfer->call);
    if (transfer->connected) {
        sample->connect_ns += transfer->call->report.connect_ns;
        sample->tls_ns += transfer->call->report.handshake_ns;
    }
    return result;
}

static int send_request(struct transfer *transfer, struct scope *exchange)
{
    TRY(write_head(transfer));
    return request_body_size(transfer->request) <= INLINE_BODY_LIMIT
               ? write_body(transfer)
               : scope_spawn(exchange, "upload", write_body, transfer, NULL);
}

/* Leaving `exchange` ends an upload that the response has overtaken. If the server will take no
 * more of the request, its answer or its reason is there to be read. */
static int send_and_receive(struct transfer *transfer)
{
    SCOPE(exchange, SCOPE_SUPERVISE, limit_of(transfer->attempt));
    transfer->exchange = &exchange;
    TRY(open_call(transfer));
    int result = send_request(transfer, &exchange);
    return result == 0 || error_kind_of(result) == ERROR_KIND_RESET ? read_response(transfer)
                                                                    : result;
}

static int transfer_once(struct transfer *transfer)
{
    int result = send_and_receive(transfer);
    const struct http_channel *channel = transfer->call->channel;
    if (result < 0)
        transfer->sample->detail = channel ? channel->cause : transfer->call->report.cause;
    transfer->sample->bytes_sent += channel ? channel->bytes_written : 0;
    http_call_close(transfer->call);
    return result;
}

/* A server that closes after each request may leave the last request on a shared connection
 * unanswered once for each of the others. So that many resends are allowed, and more for as long as
 * the others get answers. */
static bool may_resend(const struct transfer *transfer, int error)
{
    unsigned others = transfer->connection->depth - 1;
    if (transfer->answered || transfer->unreadable)
        return false;
    switch (http_call_classify(transfer->call, error)) {
    case HTTP_CALL_REFUSED:
        return transfer->unanswered_resends < SPARE_RESENDS;
    case HTTP_CALL_UNPROCESSED:
        return transfer->unanswered_resends < others + SPARE_RESENDS;
    case HTTP_CALL_STALE:
        return transfer->request->is_idempotent && transfer->unanswered_resends <= others;
    default:
        return false;
    }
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
    struct sample *sample = transfer->sample;
    if (UNLIKELY(transfer->tracer) && !transfer->overlay)
        trace_request(transfer, &transfer->request->head);
    transfer->answers_seen = transfer->connection->answers;
    for (;; sample->resends++, transfer->unanswered_resends++) {
        int result = transfer_once(transfer);
        if (transfer->answers_seen != transfer->connection->answers)
            transfer->unanswered_resends = 0;
        transfer->answers_seen = transfer->connection->answers;
        if (result == 0 || !may_resend(transfer, result))
            return result;
        TRY(back_off(transfer, result));
    }
}

static int transfer_with_redirects(struct transfer *transfer)
{
    struct redirect_chain *chain = &transfer->redirects;
    int result;
    while ((result = transfer_with_resends(transfer)) == 0 && UNLIKELY(chain->next)) {
        const struct connection_set *connections = transfer->attempt->connection->set;
        transfer->connection = http_connection_of(connections->items[chain->target]);
        transfer->request = chain->next;
        chain->next = NULL;
        transfer->connected = transfer->answered = false;
        transfer->unanswered_resends = 0;
        transfer->sample->status = 0;
        transfer->sample->first_byte_ns = 0;
    }
    if (UNLIKELY(chain->jar.count))
        redirect_chain_release(chain);
    return result;
}

static void report_unreadable(const struct transfer *transfer)
{
    struct detail detail = detail_begin(transfer->attempt->user, NULL);
    detail_add_name(&detail.text, slice_of(transfer->unreadable->path));
    transfer->sample->cause = ERROR_KIND_BODY_FILE;
    transfer->sample->detail = detail_end(&detail);
}

/* An attempt that was resent, or that waited for a stream, has reached the server. */
static bool never_connected(const struct transfer *transfer)
{
    return !transfer->connected && !transfer->sample->waited_for_stream &&
           transfer->sample->resends == 0;
}

static void classify_failure(const struct transfer *transfer, int error)
{
    const struct load_attempt *attempt = transfer->attempt;
    struct sample *sample = transfer->sample;
    sample->cause = error_kind_of(error);
    if (sample->cause == ERROR_KIND_OTHER)
        sample->detail = error_text(error);
    else if (sample->cause == ERROR_KIND_NO_H2)
        sample->detail = NULL;
    else if (sample->cause == ERROR_KIND_RESET && transfer->answered)
        sample->cause = ERROR_KIND_TRUNCATED;
    else if (sample->cause == ERROR_KIND_TIMEOUT && never_connected(transfer))
        sample->cause = ERROR_KIND_CONNECT_TIMEOUT;
    else if (sample->cause == ERROR_KIND_TIMEOUT &&
             attempt->deadline_at_ns < attempt->timeout_at_ns)
        sample->cause = ERROR_KIND_DEADLINE;
    if (error_kind_of(error) == ERROR_KIND_TIMEOUT && sample->event_count > 0 && !transfer->overlay)
        sample->detail =
            "events came, but the stream did not end; see its until, limit and duration";
}

int http_attempt_with(const struct http_overlay *overlay, const struct load_attempt *attempt,
                      struct sample *sample)
{
    ARENA(arena, ARENA_SIZE);
    struct http_call call; /* large, and http_call_open fills it in */
    struct transfer transfer = {attempt,
                                attempt->request,
                                http_connection_of(attempt->connection),
                                sample,
                                &arena,
                                .call = &call,
                                .overlay = overlay,
                                .began_ns = fiber_now(),
                                .tracer = tracer_of(attempt->user->workload->observer)};
    int result = transfer_with_redirects(&transfer);
    if (UNLIKELY(transfer.unreadable) && scope_check() != -ECANCELED) {
        report_unreadable(&transfer);
        return 0;
    }
    if (result == -ECANCELED)
        return result;
    if (result < 0)
        classify_failure(&transfer, result);
    return 0;
}

static int make_attempt(const struct load_attempt *attempt, struct sample *sample)
{
    return http_attempt_with(NULL, attempt, sample);
}

static int render(const struct op *op, struct user_state *user, struct arena *arena,
                  const void **request, const char **detail)
{
    struct http_request *rendered = arena_array(arena, 1, sizeof *rendered);
    *request = rendered;
    return rendered ? script_render(op->script, user, arena, rendered, detail) : -ENOMEM;
}

const struct driver http_driver = {render, make_attempt, .print = http_request_print};
