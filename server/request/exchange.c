#include "server/request/exchange.h"

#include "http/date.h"
#include "http/extended_connect.h"
#include "net/hangup.h"
#include "server/request/body_writer.h"
#include "server/request/failure_map.h"
#include "server/request/filter.h"
#include "server/request/handler.h"
#include "server/request/route.h"

int exchange_fail(struct exchange *exchange, enum failure failure, const char *cause)
{
    if (!exchange->outcome.failure) {
        exchange->outcome.failure = failure;
        exchange->outcome.cause = cause;
    }
    return -ECANCELED;
}

const char *exchange_name_limit(struct exchange *exchange, const char *key, struct quantity value)
{
    struct slice words = ARENA_JOIN(exchange->arena, slice_of(key), SLICE(" is "),
                                    slice_of(value.text), SLICE("\0"));
    return words.data;
}

/* A wait that its scope cut short is nobody's fault here: whoever owns that scope knows why. */
static bool is_interruption(long result)
{
    return result == -ECANCELED || result == -ETIMEDOUT;
}

int exchange_refuse_body(struct exchange *exchange)
{
    struct quantity limit = size_format(exchange->route->config->max_body);
    return exchange_fail(exchange, FAILURE_BODY_TOO_LARGE,
                         exchange_name_limit(exchange, "max_body", limit));
}

static int fail_as_idle(struct exchange *exchange, enum failure failure)
{
    struct quantity limit = duration_format(exchange->route->config->timeouts.idle_ns);
    return exchange_fail(exchange, failure, exchange_name_limit(exchange, "timeouts.idle", limit));
}

static void filter_request_trailers(struct exchange *exchange)
{
    exchange->has_read_trailers = true;
    FOR_EACH_FILTER(filter, exchange->route->filters)
    if (filter->on_request_trailers)
        filter->on_request_trailers(filter, exchange, &exchange->channel->trailers);
}

static ssize_t count_piece(struct exchange *exchange, ssize_t size)
{
    if (UNLIKELY(exchange->channel->trailers.count > 0) && exchange->channel->read_ended &&
        !exchange->has_read_trailers)
        filter_request_trailers(exchange);
    exchange->outcome.received_size += (uint64_t)size;
    if (UNLIKELY(exchange->outcome.received_size > exchange->route->config->max_body))
        return exchange_refuse_body(exchange);
    return size;
}

static ssize_t check_read(struct exchange *exchange, ssize_t result)
{
    if (result >= 0)
        return count_piece(exchange, result);
    if (result == -ETIME)
        fail_as_idle(exchange, FAILURE_REQUEST_TIMEOUT);
    else if (!is_interruption(result))
        exchange_fail(exchange, failure_of_request((int)result), exchange->channel->cause);
    return result;
}

static int check_write(struct exchange *exchange, int result)
{
    if (LIKELY(result >= 0) || is_interruption(result))
        return result;
    if (result == -ENOMEM)
        return exchange_fail(exchange, FAILURE_INTERNAL, error_text(result));
    return result == -ETIME ? fail_as_idle(exchange, FAILURE_CLIENT_STALLED)
                            : exchange_fail(exchange, FAILURE_CLIENT_CLOSED, NULL);
}

/* The other direction's activity also starts the idle timeout again. */
static bool has_time_left(const struct exchange *exchange, ssize_t result, uint64_t idle_ns)
{
    return result == -ETIME && clock_after(exchange->last_activity_ns, idle_ns) > fiber_now();
}

ssize_t exchange_await_piece(struct exchange *exchange, struct http_channel *channel,
                             struct slice *piece, uint64_t idle_ns)
{
    exchange->last_activity_ns = fiber_now();
    ssize_t size;
    do
        size = http_read_body(channel, piece, clock_after(exchange->last_activity_ns, idle_ns));
    while (has_time_left(exchange, size, idle_ns));
    return size;
}

ssize_t exchange_read_body(struct exchange *exchange, struct slice *piece)
{
    uint64_t idle_ns = exchange->route->config->timeouts.idle_ns;
    return check_read(exchange, exchange_await_piece(exchange, exchange->channel, piece, idle_ns));
}

ssize_t exchange_splice_body(struct exchange *exchange, struct h1_splice *splice)
{
    uint64_t idle_ns = exchange->route->config->timeouts.idle_ns;
    exchange->last_activity_ns = fiber_now();
    ssize_t size;
    do
        size = h1_splice_read(splice, clock_after(exchange->last_activity_ns, idle_ns));
    while (has_time_left(exchange, size, idle_ns));
    return check_read(exchange, size);
}

ssize_t exchange_poll_body(struct exchange *exchange, struct slice *piece)
{
    ssize_t size = http_read_body(exchange->channel, piece, 0);
    return size == -ETIME ? size : check_read(exchange, size);
}

int exchange_invite_body(struct exchange *exchange)
{
    if (exchange->channel->read_ended || !http_expects_continue(&exchange->request))
        return 0;
    return exchange_write_head(exchange, &(struct http_head){.status = 100});
}

int exchange_discard_body(struct exchange *exchange)
{
    TRY(exchange_invite_body(exchange));
    for (struct slice piece; !exchange->channel->read_ended;)
        TRY(exchange_read_body(exchange, &piece));
    return 0;
}

static int add_date(struct exchange *exchange, struct http_head *response)
{
    char *date = arena_allocate(exchange->arena, HTTP_DATE_SIZE);
    if (!date)
        return -ENOMEM;
    http_date(date);
    return http_fields_set(&response->fields, exchange->arena, HTTP_DATE,
                           (struct slice){date, HTTP_DATE_SIZE});
}

/* It replaces an upstream's, which describes that server's ports. The route's rules come after. */
static int offer_http3(struct exchange *exchange, struct http_head *response)
{
    http_fields_remove_named(&response->fields, SLICE("Alt-Svc"));
    return http_fields_add(&response->fields, exchange->arena, SLICE("Alt-Svc"),
                           exchange->client->alt_svc);
}

static int write_interim_head(struct exchange *exchange, struct http_head *response)
{
    FOR_EACH_FILTER_REVERSED(filter, exchange->route->filters)
    if (filter->on_interim_response)
        filter->on_interim_response(filter, exchange, response);
    return check_write(exchange, http_write_head(exchange->channel, response));
}

/* An extended CONNECT cannot be given every answer that an upgrade in HTTP/1 can. */
static int check_answer_to_upgrade(struct exchange *exchange, const struct http_head *response)
{
    const struct extended_connect *connect = extended_connect_of(exchange->channel);
    int result = connect ? extended_connect_check(connect, response) : 0;
    if (result == -ERROR_MALFORMED)
        return exchange_fail(exchange, FAILURE_PROTOCOL,
                             "Sec-WebSocket-Accept is missing, or does not fit the key");
    if (result != -ENOTSUP)
        return result;
    if (exchange->request.upgrades && exchange->outcome.server_name)
        return exchange_fail(exchange, FAILURE_PROTOCOL,
                             "The server answered with a 2xx, and did not upgrade");
    return exchange_fail(exchange, failure_of_request(result),
                         "The route does not upgrade to that protocol");
}

int exchange_write_head(struct exchange *exchange, struct http_head *response)
{
    if (UNLIKELY(http_status_is_interim(response->status)))
        return write_interim_head(exchange, response);
    if (UNLIKELY(exchange->original.protocols.size > 0))
        TRY(check_answer_to_upgrade(exchange, response));
    if (!http_fields_has(&response->fields, HTTP_DATE))
        TRY(add_date(exchange, response));
    if (UNLIKELY(exchange->hooks) && exchange->hooks->on_response)
        TRY(exchange->hooks->on_response(exchange->hooks, response));
    if (exchange->client->alt_svc.size > 0)
        TRY(offer_http3(exchange, response));
    FOR_EACH_FILTER_REVERSED(filter, exchange->route->response_filters)
    TRY(filter->on_response(filter, exchange, response));

    response->closes = response->status != 101 && client_is_draining(exchange->client);
    exchange->outcome.status = response->status;
    exchange->ends_with_grpc_status = http_version_has_trailers(exchange->original.version) &&
                                      !response->has_length && http_is_grpc(&response->fields);
    int result = http_write_head(exchange->channel, response);
    if (exchange->channel->write_ended || response->status == 101)
        exchange->writer = NULL;
    return check_write(exchange, result);
}

int exchange_push_writer(struct exchange *exchange, struct body_writer *writer)
{
    if (writer->cleanup.run)
        TRY(scope_add_cleanup(exchange->scope, &writer->cleanup));
    writer->exchange = exchange;
    writer->next = NULL;
    struct body_writer **end = &exchange->writer;
    while (*end)
        end = &(*end)->next;
    *end = writer;
    return 0;
}

/* These three go to `writer`, or to the client if that is NULL. */
static int write_to(struct exchange *exchange, struct body_writer *writer, struct slice piece)
{
    if (UNLIKELY(writer))
        return piece.size > 0 ? writer->write(writer, piece) : 0;
    exchange->outcome.sent_size += piece.size;
    return check_write(exchange, http_write_body(exchange->channel, piece));
}

static int flush(struct body_writer *writer)
{
    return writer ? writer->flush(writer) : 0;
}

static int end_at(struct exchange *exchange, struct body_writer *writer,
                  const struct http_fields *trailers)
{
    return UNLIKELY(writer) ? writer->end(writer, trailers)
                            : check_write(exchange, http_write_end(exchange->channel, trailers));
}

int body_writer_pass(struct body_writer *writer, struct slice piece)
{
    return write_to(writer->exchange, writer->next, piece);
}

int body_writer_pass_flush(struct body_writer *writer)
{
    return flush(writer->next);
}

int body_writer_pass_end(struct body_writer *writer, const struct http_fields *trailers)
{
    return end_at(writer->exchange, writer->next, trailers);
}

int exchange_write_body(struct exchange *exchange, struct slice piece)
{
    return write_to(exchange, exchange->writer, piece);
}

int exchange_flush(struct exchange *exchange)
{
    return flush(exchange->writer);
}

int exchange_write_spliced(struct exchange *exchange, struct h1_splice *splice, size_t data_size)
{
    exchange->outcome.sent_size += data_size;
    return check_write(exchange, h1_splice_write(splice));
}

ssize_t exchange_send_file(struct exchange *exchange, int fd, uint64_t offset, size_t size)
{
    ssize_t sent = h1_send_file(exchange->channel, fd, offset, size);
    if (sent < 0)
        return sent == -ENODATA || sent == -EIO ? sent : check_write(exchange, (int)sent);
    exchange->outcome.sent_size += (uint64_t)sent;
    return sent;
}

int exchange_write_end(struct exchange *exchange, struct http_fields *trailers)
{
    if (UNLIKELY(trailers && trailers->count > 0))
        FOR_EACH_FILTER_REVERSED(filter, exchange->route->filters)
    if (filter->on_response_trailers)
        filter->on_response_trailers(filter, exchange, trailers);
    return end_at(exchange, exchange->writer, trailers);
}

int exchange_write_last(struct exchange *exchange, struct slice piece)
{
    if (UNLIKELY(exchange->writer)) {
        TRY(exchange_write_body(exchange, piece));
        return exchange_write_end(exchange, NULL);
    }
    exchange->outcome.sent_size += piece.size;
    return check_write(exchange, http_write_last(exchange->channel, piece));
}

int exchange_drain(struct exchange *exchange)
{
    return check_write(exchange, http_drain(exchange->channel));
}

int exchange_respond(struct exchange *exchange, struct http_head *response,
                     struct slice content_type, struct slice body)
{
    if (http_status_allows_body(response->status))
        http_head_set_length(response, body.size);
    if (response->has_body && !http_fields_has(&response->fields, HTTP_CONTENT_TYPE))
        TRY(http_fields_set(&response->fields, exchange->arena, HTTP_CONTENT_TYPE, content_type));
    TRY(exchange_write_head(exchange, response));
    return exchange_write_last(exchange, body);
}

int exchange_safepoint(struct exchange *exchange)
{
    if (exchange->watch)
        hangup_watch_look(exchange->watch);
    return fiber_safepoint();
}
