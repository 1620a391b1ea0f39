/* Reading HTTP/1: heads and trailers go through llhttp. */
#include "http/h1/h1.h"

#include "tls/stream.h"

static struct h1 *parsing(llhttp_t *parser)
{
    return CONTAINER_OF(parser, struct h1, in.parser);
}

/* llhttp reports a span in pieces when it arrives in pieces. They lie side by side in the input. */
static int extend(llhttp_t *parser, struct slice *span, const char *at, size_t size)
{
    if (span->size == 0)
        span->data = at;
    else if (span->data + span->size != at)
        return h1_fail(parsing(parser), -ERROR_MALFORMED, "A field is folded over two lines"), -1;
    span->size += size;
    return 0;
}

static int on_reason(llhttp_t *parser, const char *at, size_t size)
{
    return extend(parser, &parsing(parser)->in.head->reason, at, size);
}

static int on_name(llhttp_t *parser, const char *at, size_t size)
{
    return extend(parser, &parsing(parser)->in.field.name, at, size);
}

static int on_value(llhttp_t *parser, const char *at, size_t size)
{
    return extend(parser, &parsing(parser)->in.field.value, at, size);
}

static int on_field_end(llhttp_t *parser)
{
    struct h1 *h1 = parsing(parser);
    struct http_field field = h1->in.field;
    h1->in.field = (struct http_field){0};
    if (h1->in.fields->count == HTTP_FIELD_LIMIT)
        return h1_fail(h1, -ERROR_HEAD_TOO_LARGE, "More than 4096 fields"), -1;
    if (field.value.size == 0)
        field.value.data = field.name.data;
    if (http_fields_add(h1->in.fields, h1->channel.arena, field.name, slice_trim(field.value)) < 0)
        return h1_fail(h1, -ENOMEM, NULL), -1;
    return 0;
}

static int pause_here(llhttp_t *parser)
{
    (void)parser;
    return HPE_PAUSED;
}

static const llhttp_settings_t callbacks = {
    .on_status = on_reason,
    .on_header_field = on_name,
    .on_header_value = on_value,
    .on_header_value_complete = on_field_end,
    .on_headers_complete = pause_here,
    .on_message_complete = pause_here,
};

/* Parses `bytes`, or up to a pause. Returns 1 at a pause, else 0; `*used` says how far it got. */
static int parse(struct h1 *h1, struct slice bytes, size_t *used)
{
    llhttp_t *parser = &h1->in.parser;
    struct slice rest = bytes;
    *used = bytes.size;
    if (h1->in.stage != H1_IN_LLHTTP)
        TRY(h1_take_method_and_target(h1, &rest));
    llhttp_errno_t result = llhttp_execute(parser, rest.data, rest.size);
    if (result == HPE_OK)
        return 0;
    if (result != HPE_PAUSED)
        return h1->in.error ? h1->in.error
                            : h1_fail(h1, -ERROR_MALFORMED, llhttp_get_error_reason(parser));
    *used = (size_t)(llhttp_get_error_pos(parser) - bytes.data);
    llhttp_resume(parser);
    return 1;
}

static void move_span(struct slice *span, const char *from, const char *to)
{
    if (span->data)
        span->data = to + ((uintptr_t)span->data - (uintptr_t)from);
}

/* The section's bytes are now at `base`. */
static void follow(struct h1 *h1, const char *base)
{
    const char *from = h1->in.base;
    h1->in.base = base;
    if (from == base || h1->in.parsed == 0)
        return;
    for (uint32_t i = 0; i < h1->in.fields->count; i++) {
        move_span(&h1->in.fields->items[i].name, from, base);
        move_span(&h1->in.fields->items[i].value, from, base);
    }
    move_span(&h1->in.field.name, from, base);
    move_span(&h1->in.field.value, from, base);
    if (h1->in.framing != H1_TRAILERS) {
        move_span(&h1->in.head->method, from, base);
        move_span(&h1->in.head->target, from, base);
        move_span(&h1->in.head->reason, from, base);
    }
}

/* Waits for more input, at a point where the message cannot end. */
static int fill(struct h1 *h1, uint64_t until_ns)
{
    ssize_t size = stream_fill(h1->stream, until_ns);
    if (size == 0)
        return h1->in.framing == H1_NO_BODY && h1->in.parsed == 0 ? -ERROR_CLOSED
                                                                  : -ERROR_TRUNCATED;
    if (size == -ERROR_TLS)
        return h1_fail(h1, -ERROR_TLS, tls_failure_cause(h1->stream));
    return size < 0 ? (int)size : 0;
}

/* A target that takes most of the room is the cause, wherever the room ran out. */
static int refuse_size(struct h1 *h1)
{
    if (h1->in.framing != H1_TRAILERS && h1->in.head->target.size > HTTP_HEAD_LIMIT / 2)
        return h1_fail(h1, -ENAMETOOLONG, "With its fields, more than 64 KiB");
    return h1_fail(h1, -ERROR_HEAD_TOO_LARGE, "More than 64 KiB");
}

/* Reads a head or trailers, and moves them to the arena, at `in.base`. */
static int read_section(struct h1 *h1, uint64_t until_ns)
{
    struct slice input;
    for (int whole = 0; !whole;) {
        if (h1->in.parsed == HTTP_HEAD_LIMIT)
            return refuse_size(h1);
        if (stream_input(h1->stream).size == h1->in.parsed)
            TRY(fill(h1, until_ns));
        input = slice_first(stream_input(h1->stream), HTTP_HEAD_LIMIT);
        follow(h1, input.data);

        size_t used;
        TRY(whole = parse(h1, slice_after(input, h1->in.parsed), &used));
        h1->in.parsed += used;
    }

    const char *copy = arena_string(h1->channel.arena, slice_first(input, h1->in.parsed));
    if (!copy)
        return h1_fail(h1, -ENOMEM, NULL);
    follow(h1, copy);
    stream_consume(h1->stream, h1->in.parsed);
    h1->in.parsed = 0;
    return 0;
}

int h1_read_head(struct http_channel *channel, struct http_head *head, uint64_t until_ns)
{
    struct h1 *h1 = h1_of(channel);
    if (h1->in.parsed == 0) {
        *head = (struct http_head){0};
        h1->in.head = head;
        h1->in.fields = &head->fields;
        h1->in.stage = h1->role == H1_SERVER ? H1_AT_METHOD : H1_IN_LLHTTP;
        llhttp_init(&h1->in.parser, h1->role == H1_SERVER ? HTTP_REQUEST : HTTP_RESPONSE,
                    &callbacks);
        llhttp_set_lenient_version(&h1->in.parser, 1);
        /* weft writes all that it relays afresh, so a server's lax habits reach no client. */
        llhttp_set_lenient_optional_cr_before_lf(&h1->in.parser, h1->role == H1_CLIENT);
        h1->in.chunks.is_lenient = h1->role == H1_CLIENT;
    }
    TRY(read_section(h1, until_ns));
    return h1_interpret(h1, head);
}

static ssize_t read_plain(struct h1 *h1, struct slice *piece, uint64_t until_ns)
{
    if (stream_input(h1->stream).size == 0) {
        int result = fill(h1, until_ns);
        h1->channel.read_ended = result == -ERROR_TRUNCATED && h1->in.framing == H1_UNTIL_CLOSE;
        if (result < 0)
            return h1->channel.read_ended ? 0 : result;
    }
    *piece = slice_first(stream_input(h1->stream), h1->in.remaining);
    stream_consume(h1->stream, piece->size);
    h1->in.remaining -= piece->size;
    h1->channel.read_ended = h1->in.remaining == 0;
    return (ssize_t)piece->size;
}

/* llhttp takes over again, as if the body had been empty. */
static void begin_trailers(struct h1 *h1)
{
    h1->in.framing = H1_TRAILERS;
    h1->in.fields = &h1->channel.trailers;
    llhttp_execute(&h1->in.parser, "0\r\n", strlen("0\r\n"));
}

static ssize_t read_chunked(struct h1 *h1, struct slice *piece, uint64_t until_ns)
{
    while (h1->in.framing == H1_CHUNKED) {
        if (stream_input(h1->stream).size == 0)
            TRY(fill(h1, until_ns));
        struct slice input = stream_input(h1->stream), rest = input;
        const char *complaint = h1_chunks_decode(&h1->in.chunks, &rest, piece);
        if (complaint)
            return h1_fail(h1, -ERROR_MALFORMED, complaint);
        size_t used = input.size - rest.size;
        stream_consume(h1->stream, used);
        if (h1->in.chunks.state == CHUNK_TRAILERS)
            begin_trailers(h1);
        h1->in.overhead_size = piece->size > 0 ? 0 : h1->in.overhead_size + used;
        if (piece->size > 0)
            return (ssize_t)piece->size;
        /* Framing that carries no data counts against no limit on bodies, so it needs its own. */
        if (h1->in.overhead_size > HTTP_HEAD_LIMIT)
            return h1_fail(h1, -ERROR_MALFORMED, "A chunk's size line has more than 64 KiB");
    }

    TRY(read_section(h1, until_ns));
    http_fields_remove(&h1->channel.trailers, ~HTTP_TRAILER_NAMES);
    h1->channel.read_ended = true;
    return 0;
}

ssize_t h1_read_body(struct http_channel *channel, struct slice *piece, uint64_t until_ns)
{
    struct h1 *h1 = h1_of(channel);
    TRY(h1->in.error);
    bool chunked = h1->in.framing == H1_CHUNKED || h1->in.framing == H1_TRAILERS;
    ssize_t size = chunked ? read_chunked(h1, piece, until_ns) : read_plain(h1, piece, until_ns);
    if (size >= 0)
        h1->awaits_continue = false;
    return size;
}
