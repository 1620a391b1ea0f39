#include "server/cache/answer.h"

#include "http/conditional.h"
#include "http/date.h"
#include "http/range.h"
#include "server/cache/compressed_copy.h"
#include "server/request/body_writer.h"

#include <inttypes.h>
#include <stdio.h>

/* No request has this, since values are trimmed. */
#define NO_ETAG SLICE(" ")
#define WEAK SLICE("W/")

static bool read_date(const struct http_head *response, struct slice name, int64_t *time_s)
{
    struct slice text = http_fields_find(&response->fields, name);
    return text.data && http_date_parse(text, time_s);
}

bool cache_client_has(const struct http_head *request, const struct http_head *response)
{
    if (response->status >= 300 || !http_may_be_conditional(&request->fields))
        return false;
    struct slice tag = http_fields_find(&response->fields, SLICE("ETag"));
    struct http_validators current = {.etag = tag.size > 0 ? tag : NO_ETAG};
    if (slice_starts_with(tag, WEAK))
        current.etag = slice_after(tag, WEAK.size);
    if (!read_date(response, SLICE("Last-Modified"), &current.modified_s) &&
        !read_date(response, SLICE("Date"), &current.modified_s))
        current.modified_s = INT64_MAX;
    return http_check_preconditions(&request->fields, &current) == 304;
}

static void set_status(struct http_head *response, unsigned status)
{
    response->status = status;
    response->reason = SLICE("");
}

static int answer_without_body(struct exchange *exchange, struct http_head *response,
                               unsigned status)
{
    static const struct slice of_body[] = {
        SLICE_INIT("Content-Type"), SLICE_INIT("Content-Encoding"), SLICE_INIT("Content-Language"),
        SLICE_INIT("Content-Digest"), SLICE_INIT("Content-MD5")};
    for (size_t i = 0; i < COUNT_OF(of_body); i++)
        http_fields_remove_named(&response->fields, of_body[i]);
    set_status(response, status);
    response->has_length = response->has_body = false;
    return exchange_respond(exchange, response, TEXT_PLAIN, SLICE(""));
}

int cache_answer_not_modified(struct exchange *exchange, struct http_head *response)
{
    return answer_without_body(exchange, response, 304);
}

/* Returns 200, 206 or 416. A request for several ranges gets the whole, as RFC 9110 allows. */
static unsigned choose_range(const struct http_head *request, const struct http_head *response,
                             struct http_range *range)
{
    struct slice asked = http_fields_find(&request->fields, SLICE("Range"));
    if (!asked.data || response->status != 200 || !response->has_length ||
        !slice_equals(request->method, SLICE("GET")))
        return 200;
    struct slice tag = http_fields_find(&response->fields, SLICE("ETag"));
    struct http_validators strong = {
        .etag = tag.size > 0 && !slice_starts_with(tag, WEAK) ? tag : NO_ETAG};
    if (!read_date(response, SLICE("Last-Modified"), &strong.modified_s))
        strong.modified_s = INT64_MAX;
    if (!http_check_if_range(&request->fields, &strong))
        return 200;
    struct http_ranges ranges;
    unsigned status = http_ranges_parse(asked, response->length, &ranges);
    if (status != 206)
        return status;
    *range = ranges.items[0];
    return ranges.count == 1 ? 206 : 200;
}

static int add_content_range(struct exchange *exchange, struct http_head *response,
                             struct http_range range)
{
    char text[sizeof "bytes -/" + 3 * (size_t)DECIMAL_SIZE];
    if (range.size == 0)
        snprintf(text, sizeof text, "bytes */%" PRIu64, response->length);
    else
        snprintf(text, sizeof text, "bytes %" PRIu64 "-%" PRIu64 "/%" PRIu64, range.offset,
                 range.offset + range.size - 1, response->length);
    struct slice value = ARENA_JOIN(exchange->arena, slice_of(text));
    if (!value.data)
        return -ENOMEM;
    http_fields_remove_named(&response->fields, SLICE("Content-Range"));
    return http_fields_add(&response->fields, exchange->arena, SLICE("Content-Range"), value);
}

/* A writer is flushed before a wait for the upstream. */
static int read_piece(struct exchange *exchange, struct cache_reader *body, struct slice *piece)
{
    if (UNLIKELY(exchange_has_writer(exchange))) {
        int result = cache_read(body, exchange_flush_due_ns(exchange), piece);
        if (result != -ETIME)
            return result;
        TRY(exchange_flush(exchange));
    }
    return cache_read(body, NEVER, piece);
}

/* `left` may be CACHE_LENGTH_UNKNOWN. */
static int write_body(struct exchange *exchange, struct cache_reader *body, uint64_t left,
                      struct http_fields *trailers)
{
    while (!exchange->channel->write_ended) {
        struct slice piece;
        TRY(read_piece(exchange, body, &piece));
        if (piece.size == 0)
            return exchange_write_end(exchange, trailers);
        if (piece.size >= left)
            return exchange_write_last(exchange, slice_first(piece, left));
        TRY(exchange_write_body(exchange, piece));
        TRY(fiber_safepoint());
        if (left != CACHE_LENGTH_UNKNOWN)
            left -= piece.size;
    }
    return 0;
}

static int answer_range(struct exchange *exchange, struct http_head *response,
                        struct cache_reader *body, struct http_range range)
{
    TRY(add_content_range(exchange, response, range));
    http_fields_remove_named(&response->fields, SLICE("Content-Digest"));
    http_fields_remove_named(&response->fields, SLICE("Content-MD5"));
    set_status(response, 206);
    http_head_set_length(response, range.size);
    cache_reader_seek(body, range.offset);
    TRY(exchange_write_head(exchange, response));
    return write_body(exchange, body, range.size, NULL);
}

/* A cache further on must not take this for the resource. */
static int refuse_range(struct exchange *exchange, struct http_head *response)
{
    TRY(add_content_range(exchange, response, (struct http_range){0}));
    http_fields_remove_named(&response->fields, CACHE_CONTROL);
    http_fields_remove_named(&response->fields, SLICE("Expires"));
    return answer_without_body(exchange, response, 416);
}

static int answer_compressible(struct cache_request *request, struct http_head *response,
                               struct cache_reader *body, struct http_fields *trailers)
{
    struct exchange *exchange = request->exchange;
    uint64_t length = response->has_length ? response->length : CACHE_LENGTH_UNKNOWN;
    COMPRESSED_COPY(copy, request, body);
    TRY(exchange_write_head(exchange, response));
    if (copy.reader.entry) {
        cache_reader_close(body);
        return write_body(exchange, &copy.reader, response->length, NULL);
    }
    return write_body(exchange, body, length, trailers);
}

int cache_answer_with(struct cache_request *request, struct http_head *response,
                      struct cache_reader *body, struct http_fields *trailers)
{
    struct exchange *exchange = request->exchange;
    /* In HTTP/1.1 only a body of no stated length can have trailers. */
    uint64_t length =
        trailers && trailers->count > 0 ? CACHE_LENGTH_UNKNOWN : cache_reader_length(body);
    response->has_length = false;
    response->has_body = http_status_allows_body(response->status);
    if (response->has_body && length != CACHE_LENGTH_UNKNOWN)
        http_head_set_length(response, length);

    if (UNLIKELY(http_may_be_conditional(&exchange->request.fields))) {
        if (cache_client_has(&exchange->request, response))
            return cache_answer_not_modified(exchange, response);
        struct http_range range = {0};
        unsigned status = choose_range(&exchange->request, response, &range);
        if (status != 200)
            return status == 206 ? answer_range(exchange, response, body, range)
                                 : refuse_range(exchange, response);
    }
    if (exchange->route->config->compress.enabled)
        return answer_compressible(request, response, body, trailers);
    TRY(exchange_write_head(exchange, response));
    return write_body(exchange, body, length, trailers);
}

int cache_answer(struct cache_request *request, struct cache_reader *body,
                 struct cache_report report)
{
    struct exchange *exchange = request->exchange;
    struct http_head response;
    TRY(stored_head_unpack(body->entry->head, exchange->arena, &response));
    report.freshness = cache_freshness_of(body);
    uint64_t age_s = (uint64_t)freshness_age_ns(report.freshness, fiber_now()) / SECOND;
    char digits[DECIMAL_SIZE];
    struct slice age = slice_from_number(digits, MIN(age_s, DELTA_SECONDS_LIMIT));
    TRY(http_fields_append(&response.fields, exchange->arena,
                           (struct http_field){SLICE("Age"), .value = age}));
    TRY(cache_request_report(request, report, &response.fields));
    int result = cache_answer_with(request, &response, body, NULL);
    return result == -EPIPE ? exchange_fail(exchange, FAILURE_RESPONSE_INCOMPLETE,
                                            "The response that it shared with others was cut short")
                            : result;
}
