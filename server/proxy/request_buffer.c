#include "server/proxy/request_buffer.h"

static int refuse_size(struct exchange *exchange, uint64_t limit)
{
    return exchange_fail(exchange, FAILURE_BODY_TOO_LARGE,
                         exchange_name_limit(exchange, "buffer.request", size_format(limit)));
}

static int refuse_for_room(struct spool *spool, struct exchange *exchange)
{
    spool_count(spool, BUFFER_REQUEST, true);
    return exchange_fail(exchange, FAILURE_BUFFER_FULL, spool->cause);
}

static int keep(struct spool *spool, struct exchange *exchange, struct slice piece)
{
    if (spool_append_in_memory(spool, piece))
        return 0;
    int result = spool_append_to_file(spool, BUFFER_REQUEST, piece);
    return result == -ENOSPC ? refuse_for_room(spool, exchange) : result;
}

/* HTTP/1 has trailers only after a chunked body, so there they cost the request its length. */
static void describe_body(const struct spool *spool, struct exchange *exchange)
{
    struct http_head *request = &exchange->request;
    if (http_expects_continue(request))
        http_fields_remove(&request->fields, HTTP_BIT(HTTP_EXPECT));
    http_head_set_length(request, spool_size(spool));
    request->expects_trailers = exchange->channel->trailers.count > 0;
    if (request->expects_trailers) {
        request->has_body = true;
        request->has_length = spool->policy->upstream->protocol != UPSTREAM_HTTP1;
    }
}

int request_buffer_fill(struct spool *spool, struct replay_buffer *body, uint64_t limit)
{
    struct exchange *exchange = body->exchange;
    if (exchange->request.has_length && exchange->request.length > limit)
        return refuse_size(exchange, limit);
    if (exchange->request.has_length && spool_check_size(spool, exchange->request.length) < 0)
        return refuse_for_room(spool, exchange);
    TRY(exchange_invite_body(exchange));
    struct slice piece;
    ssize_t size;
    while ((size = replay_buffer_tee(body, exchange_read_body(exchange, &piece), &piece)) > 0) {
        if (spool_size(spool) + piece.size > limit)
            return refuse_size(exchange, limit);
        TRY(keep(spool, exchange, piece));
    }
    TRY(size);
    spool_count(spool, BUFFER_REQUEST, false);
    describe_body(spool, exchange);
    return 0;
}
