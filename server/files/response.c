#include "server/files/response.h"

#include "base/thread.h"
#include "http/accept.h"
#include "http/range.h"

#include <inttypes.h>
#include <stdio.h>

enum { CONTENT_RANGE_SIZE = sizeof "bytes -/" + 3 * (size_t)DECIMAL_SIZE };

struct file_response {
    struct exchange *exchange;
    struct http_head *head;
    struct slice type;
    struct file_variant *variant;
};

/* On a tie the earlier coding wins, and any coding wins over none. */
static enum file_coding choose_coding(const struct file_entry *entry,
                                      const struct http_fields *request)
{
    enum file_coding best = CODING_IDENTITY;
    unsigned best_preference = 0;
    for (size_t i = 1; i <= CODING_COUNT; i++) {
        enum file_coding coding = i % CODING_COUNT;
        if (!entry->variants[coding].exists)
            continue;
        unsigned preference =
            http_preference(request, SLICE("Accept-Encoding"), file_codings[coding].name);
        if (preference > best_preference) {
            best = coding;
            best_preference = preference;
        }
    }
    return best;
}

/* For names that have no enum http_name. */
static int add(struct file_response *response, struct slice name, struct slice value)
{
    return http_fields_append(&response->head->fields, response->exchange->arena,
                              (struct http_field){name, value, .known = HTTP_OTHER});
}

static int write_head(struct file_response *response, struct slice type, uint64_t length)
{
    TRY(http_fields_set(&response->head->fields, response->exchange->arena, HTTP_CONTENT_TYPE,
                        type));
    http_head_set_length(response->head, length);
    return exchange_write_head(response->exchange, response->head);
}

static int write_range(struct file_response *response, struct http_range range)
{
    struct file_variant *variant = response->variant;
    if (response->exchange->channel->write_ended)
        return 0;
    if (!variant->bytes)
        return exchange_write_file(response->exchange, &variant->file, range.offset, range.size);
    return exchange_write_body(response->exchange,
                               (struct slice){variant->bytes + range.offset, range.size});
}

static int send_range(struct file_response *response, struct http_range range)
{
    TRY(write_head(response, response->type, range.size));
    const char *bytes = response->variant->bytes;
    if (bytes && !response->exchange->channel->write_ended)
        return exchange_write_last(response->exchange,
                                   (struct slice){bytes + range.offset, range.size});
    TRY(write_range(response, range));
    return exchange_write_end(response->exchange, NULL);
}

static struct slice format_range(char into[static CONTENT_RANGE_SIZE], struct http_range range,
                                 uint64_t file_size)
{
    int size = range.size == 0
                   ? snprintf(into, CONTENT_RANGE_SIZE, "bytes */%" PRIu64, file_size)
                   : snprintf(into, CONTENT_RANGE_SIZE, "bytes %" PRIu64 "-%" PRIu64 "/%" PRIu64,
                              range.offset, range.offset + range.size - 1, file_size);
    return (struct slice){into, (size_t)size};
}

static int add_content_range(struct file_response *response, struct http_range range)
{
    char *text = arena_allocate(response->exchange->arena, CONTENT_RANGE_SIZE);
    if (!text)
        return -ENOMEM;
    return add(response, SLICE("Content-Range"),
               format_range(text, range, response->variant->file.size));
}

static int send_multipart(struct file_response *response, const struct http_ranges *ranges)
{
    struct arena *arena = response->exchange->arena;
    char digits[DECIMAL_SIZE], text[CONTENT_RANGE_SIZE];
    struct slice boundary = slice_from_number(digits, random_next(thread_random()));
    struct slice type = ARENA_JOIN(arena, SLICE("multipart/byteranges; boundary="), boundary);
    struct slice ending = ARENA_JOIN(arena, SLICE("\r\n--"), boundary, SLICE("--\r\n"));
    if (!type.data || !ending.data)
        return -ENOMEM;

    struct slice heads[HTTP_RANGE_LIMIT];
    uint64_t length = ending.size;
    for (size_t i = 0; i < ranges->count; i++) {
        heads[i] = ARENA_JOIN(arena, SLICE("\r\n--"), boundary, SLICE("\r\nContent-Type: "),
                              response->type, SLICE("\r\nContent-Range: "),
                              format_range(text, ranges->items[i], response->variant->file.size),
                              SLICE("\r\n\r\n"));
        if (!heads[i].data)
            return -ENOMEM;
        length += heads[i].size + ranges->items[i].size;
    }

    TRY(write_head(response, type, length));
    for (size_t i = 0; i < ranges->count && !response->exchange->channel->write_ended; i++) {
        TRY(exchange_write_body(response->exchange, heads[i]));
        TRY(write_range(response, ranges->items[i]));
    }
    TRY(exchange_write_body(response->exchange, ending));
    return exchange_write_end(response->exchange, NULL);
}

static int send_no_body(struct file_response *response)
{
    if (response->head->status == 416)
        TRY(add_content_range(response, (struct http_range){0}));
    return exchange_respond(response->exchange, response->head, TEXT_PLAIN, SLICE(""));
}

/* Only GET has ranges (RFC 9110 14.2). */
static struct slice range_of(const struct http_head *request)
{
    return slice_equals(request->method, SLICE("GET"))
               ? http_fields_find(&request->fields, SLICE("Range"))
               : (struct slice){0};
}

static unsigned choose_status(const struct http_fields *request, struct slice range,
                              const struct file_variant *variant, struct http_ranges *ranges)
{
    unsigned status = http_check_preconditions(request, &variant->validators);
    if (status == 200 && range.data && http_check_if_range(request, &variant->validators))
        return http_ranges_parse(range, variant->file.size, ranges);
    return status;
}

int file_respond(struct exchange *exchange, struct file_entry *entry, struct http_head *head)
{
    const struct http_fields *request = &exchange->request.fields;
    bool is_conditional = http_may_be_conditional(request);
    struct slice range = is_conditional ? range_of(&exchange->request) : (struct slice){0};
    /* Few clients could use a part of a compressed copy. */
    enum file_coding coding =
        entry->has_codings && !range.data ? choose_coding(entry, request) : CODING_IDENTITY;
    struct file_variant *variant = &entry->variants[coding];
    struct file_response response = {exchange, head, entry->type, variant};
    struct http_ranges ranges;
    ranges.count = 0;
    head->status = is_conditional ? choose_status(request, range, variant, &ranges) : 200;

    TRY(add(&response, SLICE("ETag"), variant->validators.etag));
    TRY(add(&response, SLICE("Last-Modified"),
            (struct slice){variant->last_modified, HTTP_DATE_SIZE}));
    if (entry->has_codings)
        TRY(add(&response, SLICE("Vary"), SLICE("Accept-Encoding")));
    if (head->status >= 300)
        return send_no_body(&response);
    TRY(coding == CODING_IDENTITY
            ? add(&response, SLICE("Accept-Ranges"), SLICE("bytes"))
            : add(&response, SLICE("Content-Encoding"), file_codings[coding].name));
    if (ranges.count == 0 || head->status == 200)
        return send_range(&response, (struct http_range){0, variant->file.size});
    if (ranges.count > 1)
        return send_multipart(&response, &ranges);
    TRY(add_content_range(&response, ranges.items[0]));
    return send_range(&response, ranges.items[0]);
}
