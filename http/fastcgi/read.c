/* Reading a response from FastCGI records. */
#include "http/fastcgi/cgi.h"
#include "http/fastcgi/fastcgi.h"

enum { END_REQUEST_SIZE = 8, PROTOCOL_STATUS_OFFSET = 4, FIRST_HEAD_CAPACITY = 512 };

enum protocol_status { REQUEST_COMPLETE, CANNOT_MULTIPLEX, OVERLOADED };

static int fail(struct fastcgi *fastcgi, int error, const char *cause)
{
    fastcgi->channel.cause = cause;
    return fastcgi->in.error = error;
}

static void consume_content(struct fastcgi *fastcgi, size_t size)
{
    stream_consume(fastcgi->stream, size);
    fastcgi->in.content -= size;
}

static int take_header(struct fastcgi *fastcgi, const uint8_t header[static FASTCGI_HEADER_SIZE])
{
    if (header[0] != FASTCGI_VERSION)
        return fail(fastcgi, -ERROR_MALFORMED, "The server does not speak FastCGI");
    if ((header[2] << 8 | header[3]) != FASTCGI_REQUEST_ID)
        return fail(fastcgi, -ERROR_MALFORMED, "A FastCGI record is for another request");
    fastcgi->in.type = header[1];
    fastcgi->in.content = (size_t)(header[4] << 8 | header[5]);
    fastcgi->in.padding = header[6];
    bool is_end = header[1] == FASTCGI_END_REQUEST && fastcgi->in.content == END_REQUEST_SIZE;
    if (!is_end && header[1] != FASTCGI_STDOUT && header[1] != FASTCGI_STDERR)
        return fail(fastcgi, -ERROR_MALFORMED, "A FastCGI record is no part of a response");
    stream_consume(fastcgi->stream, FASTCGI_HEADER_SIZE);
    return 0;
}

static int take_errors(struct fastcgi *fastcgi, struct slice text)
{
    if (!fastcgi->errors.data &&
        !(fastcgi->errors.data = arena_allocate(fastcgi->channel.arena, FASTCGI_STDERR_LIMIT)))
        return fail(fastcgi, -ENOMEM, NULL);
    struct slice kept = slice_first(text, FASTCGI_STDERR_LIMIT - fastcgi->errors.size);
    for (size_t i = 0; i < kept.size; i++)
        fastcgi->errors.data[fastcgi->errors.size++] = (char)(kept.data[i] ?: ' ');
    fastcgi->errors.is_cut |= kept.size < text.size;
    consume_content(fastcgi, text.size);
    return 0;
}

static int take_end(struct fastcgi *fastcgi, struct slice content)
{
    enum protocol_status status = (uint8_t)content.data[PROTOCOL_STATUS_OFFSET];
    consume_content(fastcgi, END_REQUEST_SIZE);
    fastcgi->in.has_ended = true;
    if (status == REQUEST_COMPLETE)
        return 0;
    /* Only an overload may pass, so only that is worth sending the request again for. */
    if (status != OVERLOADED)
        return fail(fastcgi, -ERROR_TRUNCATED, "The FastCGI server has rejected the request");
    return fail(fastcgi, fastcgi->in.head.size == 0 ? -ERROR_REFUSED : -ERROR_TRUNCATED,
                "The FastCGI server is overloaded");
}

/* Consumes the input up to the next output, or as far as it is whole. */
static int skip_to_output(struct fastcgi *fastcgi, struct slice *output)
{
    *output = (struct slice){0};
    for (struct slice input; (input = stream_input(fastcgi->stream)).size > 0;) {
        struct slice content = slice_first(input, fastcgi->in.content);
        fastcgi->has_begun = true;
        if (content.size == 0 && fastcgi->in.padding > 0) {
            size_t size = MIN(input.size, fastcgi->in.padding);
            stream_consume(fastcgi->stream, size);
            fastcgi->in.padding -= size;
        } else if (content.size == 0) {
            if (fastcgi->in.has_ended || input.size < FASTCGI_HEADER_SIZE)
                break;
            TRY(take_header(fastcgi, (const uint8_t *)input.data));
        } else if (fastcgi->in.type == FASTCGI_STDERR) {
            TRY(take_errors(fastcgi, content));
        } else if (fastcgi->in.type == FASTCGI_END_REQUEST) {
            if (content.size < END_REQUEST_SIZE)
                break;
            TRY(take_end(fastcgi, content));
        } else {
            *output = content;
            break;
        }
    }
    return 0;
}

ssize_t fastcgi_peek_output(struct fastcgi *fastcgi, struct slice *output, uint64_t until_ns)
{
    TRY(fastcgi->in.error);
    for (bool has_filled = false;; has_filled = true) {
        TRY(skip_to_output(fastcgi, output));
        if (output->size > 0 || (fastcgi->in.has_ended && fastcgi->in.padding == 0))
            return (ssize_t)output->size;
        /* A fill does not time out while there is input, which may be errors without end. */
        if (has_filled && until_ns <= fiber_now())
            return -ETIME;
        ssize_t size = stream_fill(fastcgi->stream, until_ns);
        if (size == 0)
            return fastcgi->has_begun ? -ERROR_TRUNCATED : -ERROR_CLOSED;
        TRY(size);
    }
}

static int extend_head(struct fastcgi *fastcgi, struct slice bytes)
{
    struct slice so_far = {fastcgi->in.head.data, fastcgi->in.head.size};
    size_t size = so_far.size + bytes.size;
    if (size > HTTP_HEAD_LIMIT)
        return fail(fastcgi, -ERROR_HEAD_TOO_LARGE, "More than 64 KiB");
    if (size > fastcgi->in.head.capacity) {
        fastcgi->in.head.capacity = MAX(2 * size, (size_t)FIRST_HEAD_CAPACITY);
        fastcgi->in.head.data = arena_allocate(fastcgi->channel.arena, fastcgi->in.head.capacity);
        if (!fastcgi->in.head.data)
            return fail(fastcgi, -ENOMEM, NULL);
        slice_put(fastcgi->in.head.data, so_far);
    }
    slice_put(fastcgi->in.head.data + so_far.size, bytes);
    fastcgi->in.head.size = size;
    consume_content(fastcgi, bytes.size);
    return 0;
}

/* Moves the output to the arena line by line, up to an empty one. */
static int gather_head(struct fastcgi *fastcgi, struct slice *lines, uint64_t until_ns)
{
    for (;;) {
        struct slice output;
        ssize_t size = fastcgi_peek_output(fastcgi, &output, until_ns);
        if (size <= 0)
            return size ? (int)size
                        : fail(fastcgi, -ERROR_TRUNCATED, "The script ended before its head did");
        const char *feed = memchr(output.data, '\n', output.size);
        TRY(extend_head(fastcgi,
                        feed ? slice_first(output, (size_t)(feed - output.data) + 1) : output));
        if (!feed)
            continue;
        *lines = (struct slice){fastcgi->in.head.data, fastcgi->in.head.size};
        struct slice line = slice_after(*lines, fastcgi->in.head.line_start);
        if (slice_chop(slice_chop(line, '\n'), '\r').size == 0)
            return 0;
        fastcgi->in.head.line_start = lines->size;
    }
}

int fastcgi_read_head(struct http_channel *channel, struct http_head *head, uint64_t until_ns)
{
    struct fastcgi *fastcgi = fastcgi_of(channel);
    if (fastcgi->owes_continue) {
        fastcgi->owes_continue = false;
        *head = (struct http_head){.status = 100};
        return 0;
    }
    struct slice lines = {0};
    TRY(gather_head(fastcgi, &lines, until_ns));
    TRY(fastcgi->in.error = cgi_parse_response(lines, channel->arena, head, &channel->cause));
    head->has_body = !fastcgi->answers_head && http_status_allows_body(head->status) &&
                     (!head->has_length || head->length > 0);
    fastcgi->in.has_length = head->has_length;
    fastcgi->in.remaining = head->has_length ? head->length : UINT64_MAX;
    channel->read_ended = !head->has_body;
    return 0;
}

/* Output beyond the script's own Content-Length is never read. */
ssize_t fastcgi_read_body(struct http_channel *channel, struct slice *piece, uint64_t until_ns)
{
    struct fastcgi *fastcgi = fastcgi_of(channel);
    ssize_t size = fastcgi_peek_output(fastcgi, piece, until_ns);
    TRY(size);
    if (size == 0 && fastcgi->in.has_length)
        return fail(fastcgi, -ERROR_TRUNCATED, "The script wrote less than its Content-Length");
    *piece = slice_first(*piece, fastcgi->in.remaining);
    consume_content(fastcgi, piece->size);
    fastcgi->in.remaining -= piece->size;
    channel->read_ended = size == 0 || fastcgi->in.remaining == 0;
    return (ssize_t)piece->size;
}
