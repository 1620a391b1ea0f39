#include "server/proxy/response_buffer.h"

#include "server/request/body_writer.h"

/* A client that takes a piece within this time is as good as a disk. */
#define KEEP_UP_NS (2 * MILLISECOND)

void response_buffer_enter(struct response_buffer *response, struct exchange *exchange,
                           const struct buffer_policy *policy)
{
    *response = (struct response_buffer){.exchange = exchange, .spool = spool_of(policy)};
    scope_enter(&response->scope, "buffering", SCOPE_FAIL_FAST, NEVER);
}

void response_buffer_leave(struct response_buffer *response)
{
    scope_leave(&response->scope);
    if (response->state != RESPONSE_UNUSED)
        spool_count(&response->spool, BUFFER_RESPONSE, response->met_bound);
    spool_reader_release(&response->reader);
    spool_release(&response->spool);
}

static uint64_t unread_size(const struct response_buffer *response)
{
    return spool_size(&response->spool) - response->reader.position;
}

static bool is_all_sent(const struct response_buffer *response)
{
    return !response->reader.buffer && unread_size(response) == 0;
}

static int send_what_has_come(struct response_buffer *response)
{
    struct spool_reader *reader = &response->reader;
    while (!is_all_sent(response)) {
        if (!reader->buffer)
            TRY(spool_read(&response->spool, reader));
        TRY(exchange_write_body(response->exchange, buffer_slice(reader->buffer)));
        buffer_give(&reader->buffer);
        spool_trim_file(&response->spool, reader);
        condition_broadcast(&response->changed);
    }
    return 0;
}

static bool awaits_server(const struct response_buffer *response)
{
    return response->state == RESPONSE_ARRIVING && is_all_sent(response);
}

/* Body writers are flushed before a wait for the server, but not before one for the disk. */
static int await_more(struct response_buffer *response)
{
    struct exchange *exchange = response->exchange;
    if (exchange_has_writer(exchange) && !response->is_adding) {
        int result = condition_wait(&response->changed, "buffered response",
                                    exchange_flush_due_ns(exchange));
        if (result != -ETIME)
            return result;
        if (awaits_server(response))
            TRY(exchange_flush(exchange));
    }
    return awaits_server(response) ? condition_wait(&response->changed, "buffered response", NEVER)
                                   : 0;
}

static int send_response(void *argument)
{
    struct response_buffer *response = argument;
    struct exchange *exchange = response->exchange;
    TRY(exchange_write_head(exchange, &response->head));
    TRY(send_what_has_come(response));
    while (response->state == RESPONSE_ARRIVING) {
        TRY(await_more(response));
        TRY(send_what_has_come(response));
    }
    if (response->state == RESPONSE_WHOLE)
        return exchange_write_end(exchange, &response->trailers);
    TRY(exchange_flush(exchange));
    return exchange_drain(exchange);
}

int response_buffer_begin(struct response_buffer *response, const struct http_head *head)
{
    response->head = *head;
    TRY(scope_spawn(&response->scope, "send", send_response, response, NULL));
    response->state = RESPONSE_ARRIVING;
    return 0;
}

/* Returns 0, -ENOSPC if the piece must wait for the client, or another failure. */
static int try_to_add(struct response_buffer *response, struct slice piece, uint64_t spills_ns)
{
    struct spool *spool = &response->spool;
    if (is_all_sent(response))
        return buffer_append(&response->reader.buffer, piece);
    if (unread_size(response) + piece.size > spool->policy->limits[BUFFER_RESPONSE])
        return -ENOSPC;
    spool_trim_memory(spool, &response->reader);
    if (spool_append_in_memory(spool, piece))
        return 0;
    return fiber_now() < spills_ns ? -ENOSPC : spool_append_to_file(spool, BUFFER_RESPONSE, piece);
}

static int add(struct response_buffer *response, struct slice piece)
{
    bool is_behind = response->reader.position < response->spool.file_size;
    uint64_t spills_ns = is_behind ? 0 : fiber_after(KEEP_UP_NS);
    for (;;) {
        bool is_early = fiber_now() < spills_ns;
        int result = try_to_add(response, piece, spills_ns);
        if (result != -ENOSPC)
            return result;
        response->met_bound |= !is_early;
        /* The client may have caught up during a write that failed. */
        if (is_all_sent(response))
            continue;
        result =
            condition_wait(&response->changed, "room in the buffer", is_early ? spills_ns : NEVER);
        if (result < 0 && result != -ETIME)
            return result;
    }
}

int response_buffer_add(struct response_buffer *response, struct slice piece)
{
    response->is_adding = true;
    int result = add(response, piece);
    response->is_adding = false;
    condition_broadcast(&response->changed);
    return result;
}

void response_buffer_end(struct response_buffer *response, const struct http_fields *trailers)
{
    response->trailers = *trailers;
    response->state = RESPONSE_WHOLE;
    condition_broadcast(&response->changed);
}

int response_buffer_finish(struct response_buffer *response, int result)
{
    if (response->state == RESPONSE_ARRIVING) {
        response->state = RESPONSE_CUT;
        condition_broadcast(&response->changed);
    }
    TRY(scope_join(&response->scope));
    return result;
}
