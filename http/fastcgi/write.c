/* Writing a request as FastCGI records. */
#include "http/fastcgi/cgi.h"
#include "http/fastcgi/fastcgi.h"

enum { ROLE_RESPONDER = 1, SHORT_LENGTH_LIMIT = 127, LONG_LENGTH_SIZE = 4 };

static int append_header(struct fastcgi *fastcgi, enum fastcgi_record_type type, size_t size)
{
    const uint8_t header[FASTCGI_HEADER_SIZE] = {
        FASTCGI_VERSION, (uint8_t)type, 0, FASTCGI_REQUEST_ID, (uint8_t)(size >> 8), (uint8_t)size};
    fastcgi->channel.bytes_written += sizeof header + size;
    return stream_append(fastcgi->stream, (struct slice){(const char *)header, sizeof header});
}

/* Appends nothing for no content, since an empty record would end its stream. */
static int append_records(struct fastcgi *fastcgi, enum fastcgi_record_type type,
                          struct slice content)
{
    for (; content.size > 0; content = slice_after(content, FASTCGI_CONTENT_LIMIT)) {
        struct slice part = slice_first(content, FASTCGI_CONTENT_LIMIT);
        TRY(append_header(fastcgi, type, part.size));
        TRY(stream_append(fastcgi->stream, part));
    }
    return 0;
}

static char *put_length(char *at, size_t length)
{
    if (length > SHORT_LENGTH_LIMIT) {
        *at++ = (char)(length >> 24 | 0x80);
        *at++ = (char)(length >> 16);
        *at++ = (char)(length >> 8);
    }
    *at++ = (char)length;
    return at;
}

/* php-fpm reads each record by itself, so a variable is split only if no record can hold it. */
static int append_variables(struct fastcgi *fastcgi, const struct http_fields *variables)
{
    size_t size = 0;
    for (uint32_t i = 0; i < variables->count; i++)
        size += variables->items[i].name.size + variables->items[i].value.size +
                (size_t)2 * LONG_LENGTH_SIZE;
    char *start = arena_allocate(fastcgi->channel.arena, size), *at = start;
    if (!start)
        return -ENOMEM;
    for (uint32_t i = 0; i < variables->count; i++) {
        struct slice name = variables->items[i].name, value = variables->items[i].value;
        char *pair = at;
        at = slice_put(slice_put(put_length(put_length(at, name.size), value.size), name), value);
        if (at - start > FASTCGI_CONTENT_LIMIT) {
            TRY(append_records(fastcgi, FASTCGI_PARAMS,
                               (struct slice){start, (size_t)(pair - start)}));
            start = pair;
        }
    }
    TRY(append_records(fastcgi, FASTCGI_PARAMS, (struct slice){start, (size_t)(at - start)}));
    return append_header(fastcgi, FASTCGI_PARAMS, 0);
}

int fastcgi_write_head(struct http_channel *channel, const struct http_head *head)
{
    struct fastcgi *fastcgi = fastcgi_of(channel);
    struct slice target = head->target;
    fastcgi->path = slice_split(&target, '?');
    fastcgi->answers_head = slice_equals(head->method, SLICE("HEAD"));
    fastcgi->owes_continue = head->has_body && http_expects_continue(head);

    struct http_fields variables;
    TRY(cgi_describe_request(head, channel->arena, &variables));
    const char begin[8] = {0, ROLE_RESPONDER, (char)(fastcgi->reuse == FASTCGI_KEEP_CONNECTION)};
    TRY(append_records(fastcgi, FASTCGI_BEGIN_REQUEST, (struct slice){begin, sizeof begin}));
    TRY(append_variables(fastcgi, &variables));
    return head->has_body ? stream_await_room(fastcgi->stream) : fastcgi_write_end(channel, NULL);
}

int fastcgi_write_body(struct http_channel *channel, struct slice piece)
{
    struct fastcgi *fastcgi = fastcgi_of(channel);
    for (; piece.size > 0; piece = slice_after(piece, FASTCGI_CONTENT_LIMIT)) {
        TRY(append_records(fastcgi, FASTCGI_STDIN, slice_first(piece, FASTCGI_CONTENT_LIMIT)));
        TRY(stream_await_room(fastcgi->stream));
    }
    return 0;
}

/* CGI has no place for trailers. */
int fastcgi_write_end(struct http_channel *channel, const struct http_fields *trailers)
{
    (void)trailers;
    struct fastcgi *fastcgi = fastcgi_of(channel);
    TRY(append_header(fastcgi, FASTCGI_STDIN, 0));
    channel->write_ended = true;
    return stream_await_room(fastcgi->stream);
}
