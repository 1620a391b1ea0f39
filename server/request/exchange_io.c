/* An exchange's dealings with its client. */
#include "server/request/exchange.h"

#include "net/hangup.h"
#include "server/filter/header_rules.h"
#include "server/listener/connection.h"
#include "server/listener/listener.h"
#include "server/request/failure_map.h"
#include "server/request/route.h"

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

static ssize_t count_piece(struct exchange *exchange, ssize_t size)
{
    exchange->body_size += (uint64_t)size;
    if (UNLIKELY(exchange->body_size > exchange->route->config->max_body))
        return exchange_refuse_body(exchange);
    return size;
}

static ssize_t blame_reading(struct exchange *exchange, ssize_t result)
{
    if (result >= 0)
        return count_piece(exchange, result);
    if (result == -ETIME)
        fail_as_idle(exchange, FAILURE_REQUEST_TIMEOUT);
    else if (!is_interruption(result))
        exchange_fail(exchange, failure_of_request((int)result), exchange->client->cause);
    return result;
}

static int blame_writing(struct exchange *exchange, int result)
{
    if (LIKELY(result >= 0) || is_interruption(result))
        return result;
    if (result == -ENOMEM)
        return exchange_fail(exchange, FAILURE_INTERNAL, error_text(result));
    return result == -ETIME ? fail_as_idle(exchange, FAILURE_CLIENT_STALLED)
                            : exchange_fail(exchange, FAILURE_CLIENT_CLOSED, NULL);
}

ssize_t exchange_await_piece(struct exchange *exchange, struct http_channel *channel,
                             struct slice *piece, uint64_t idle_ns)
{
    exchange->last_activity_ns = fiber_now();
    ssize_t size;
    do
        size = http_read_body(channel, piece, clock_after(exchange->last_activity_ns, idle_ns));
    while (size == -ETIME && clock_after(exchange->last_activity_ns, idle_ns) > fiber_now());
    return size;
}

ssize_t exchange_read_body(struct exchange *exchange, struct slice *piece)
{
    uint64_t idle_ns = exchange->route->config->timeouts.idle_ns;
    return blame_reading(exchange,
                         exchange_await_piece(exchange, exchange->client, piece, idle_ns));
}

ssize_t exchange_poll_body(struct exchange *exchange, struct slice *piece)
{
    ssize_t size = http_read_body(exchange->client, piece, 0);
    return size == -ETIME ? size : blame_reading(exchange, size);
}

int exchange_invite_body(struct exchange *exchange)
{
    if (exchange->client->read_ended || !http_expects_continue(&exchange->request))
        return 0;
    return exchange_write_head(exchange, &(struct http_head){.status = 100});
}

int exchange_discard_body(struct exchange *exchange)
{
    TRY(exchange_invite_body(exchange));
    for (struct slice piece; !exchange->client->read_ended;)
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

int exchange_write_head(struct exchange *exchange, struct http_head *response)
{
    if (http_status_is_interim(response->status)) {
        rewrite_remove(&exchange->route->config->headers.response, &response->fields);
    } else {
        if (!http_fields_has(&response->fields, HTTP_DATE))
            TRY(add_date(exchange, response));
        TRY(forwarding_add_to_response(exchange, response));
        if (UNLIKELY(exchange->route->config->server_timing))
            TRY(timing_add_field(&exchange->timing, clock_between(exchange->began_ns, clock_now()),
                                 &response->fields, exchange->arena));
        TRY(rewrite_response(exchange, response));
        response->closes =
            response->status != 101 && listener_is_draining(exchange->connection->listener);
        exchange->status = response->status;
        exchange->ends_with_grpc_status = exchange->request.version == HTTP_2 &&
                                          !response->has_length && http_is_grpc(&response->fields);
    }
    return blame_writing(exchange, http_write_head(exchange->client, response));
}

int exchange_write_body(struct exchange *exchange, struct slice piece)
{
    exchange->sent_size += piece.size;
    return blame_writing(exchange, http_write_body(exchange->client, piece));
}

int exchange_write_spliced(struct exchange *exchange, struct splice *splice)
{
    exchange->sent_size += splice->held;
    return blame_writing(exchange, h1_splice_write(splice, exchange->client));
}

int exchange_write_end(struct exchange *exchange, struct http_fields *trailers)
{
    if (UNLIKELY(trailers && trailers->count > 0))
        rewrite_remove(&exchange->route->config->headers.response, trailers);
    return blame_writing(exchange, http_write_end(exchange->client, trailers));
}

int exchange_drain(struct exchange *exchange)
{
    return blame_writing(exchange, http_drain(exchange->client));
}

int exchange_respond(struct exchange *exchange, struct http_head *response,
                     struct slice content_type, struct slice body)
{
    if (http_status_allows_body(response->status))
        http_head_set_length(response, body.size);
    if (response->has_body && !http_fields_has(&response->fields, HTTP_CONTENT_TYPE))
        TRY(http_fields_set(&response->fields, exchange->arena, HTTP_CONTENT_TYPE, content_type));
    TRY(exchange_write_head(exchange, response));
    TRY(exchange_write_body(exchange, body));
    return exchange_write_end(exchange, NULL);
}

int exchange_safepoint(struct exchange *exchange)
{
    if (exchange->watch)
        hangup_watch_look(exchange->watch);
    return fiber_safepoint();
}
