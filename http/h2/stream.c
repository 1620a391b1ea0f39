/* A stream's life, and reading from it. */
#include "http/h2/h2.h"

enum { PIECE_LIMIT = 128 << 10 };

static int refuse(struct h2_stream *stream, int error, const char *cause)
{
    stream->channel.cause = cause;
    return error;
}

/* RFC 9113 8.2.3: an application expects one Cookie field. An empty crumb is left out: at the end,
 * it would leave a space there, for which an HTTP/2 server must refuse the request. */
static int join_cookies(struct http_fields *fields, struct arena *arena)
{
    size_t size = 0, crumbs = 0;
    bool is_secret = false;
    for (uint32_t i = 0; i < fields->count; i++) {
        if (fields->items[i].known == HTTP_COOKIE) {
            size += fields->items[i].value.size + strlen("; ");
            crumbs++;
            is_secret |= fields->items[i].is_secret;
        }
    }
    if (crumbs < 2)
        return 0;
    char *joined = arena_allocate(arena, size), *end = joined;
    if (!joined)
        return -ENOMEM;
    for (uint32_t i = 0; i < fields->count; i++) {
        const struct http_field *crumb = &fields->items[i];
        if (crumb->known == HTTP_COOKIE && crumb->value.size > 0)
            end = slice_put(end > joined ? slice_put(end, SLICE("; ")) : end, crumb->value);
    }
    TRY(http_fields_set(fields, arena, HTTP_COOKIE,
                        (struct slice){joined, (size_t)(end - joined)}));
    fields->items[fields->count - 1].is_secret = is_secret;
    return 0;
}

static bool usually_has_body(struct slice method)
{
    return slice_equals(method, SLICE("POST")) || slice_equals(method, SLICE("PUT")) ||
           slice_equals(method, SLICE("PATCH"));
}

static int interpret_request(struct h2_stream *stream, struct http_head *head)
{
    if (slice_equals(head->method, SLICE("CONNECT")) && head->protocols.size == 0)
        return refuse(stream, -ENOTSUP, "CONNECT is for forward proxies");
    bool asterisk =
        slice_equals(head->target, SLICE("*")) && slice_equals(head->method, SLICE("OPTIONS"));
    if (!asterisk && (!slice_starts_with(head->target, SLICE("/")) ||
                      memchr(head->target.data, '#', head->target.size)))
        return refuse(stream, -ERROR_MALFORMED, "The target is not a path");
    if (!http_authority_is_valid(head->authority))
        return refuse(stream, -ERROR_MALFORMED, "The authority is invalid");
    /* HTTP/1 servers may insist on a length. */
    if (!head->has_body && usually_has_body(head->method))
        http_head_set_length(head, 0);
    return http_fields_has(&head->fields, HTTP_COOKIE)
               ? join_cookies(&head->fields, stream->channel.arena)
               : 0;
}

static bool is_exhausted(const struct h2_stream *stream)
{
    return stream->in.ended && buffer_size(stream->in.reading) == 0 &&
           buffer_size(stream->in.waiting) == 0;
}

static int read_head(struct http_channel *channel, struct http_head *head, uint64_t until_ns)
{
    struct h2_stream *stream = h2_stream_of(channel);
    while (!stream->in.first || !stream->in.first->whole) {
        TRY(stream->error);
        TRY(condition_wait(&stream->in.changed, "stream head", until_ns));
    }
    const struct h2_head *first = stream->in.first;
    stream->in.first = first->next;
    *head = first->head;
    if (stream->session->is_server)
        stream->answers_head = slice_equals(head->method, SLICE("HEAD"));
    TRY(first->error);
    if (!stream->session->is_server && (head->status < 100 || head->status > 599))
        return refuse(stream, -ERROR_MALFORMED, "The status is not between 100 and 599");
    if (!stream->session->is_server && http_status_is_interim(head->status))
        return 0;

    head->expects_trailers |= channel->trailers.count > 0;
    head->has_body = !is_exhausted(stream) || channel->trailers.count > 0;
    channel->read_ended = !head->has_body;
    return stream->session->is_server ? interpret_request(stream, head) : 0;
}

/* A reader seems to keep up until the kernel's buffers are full, and a window cannot be taken back.
 * So most of the allowance is only for streams that have passed on more than those buffers hold. */
static size_t allowance_for(const struct h2_stream *stream)
{
    return MIN(H2_WINDOW_ALLOWANCE, MAX(H2_WINDOW_ALLOWANCE / 8, stream->in.consumed));
}

static void widen_window(struct h2_stream *stream)
{
    struct h2_session *session = stream->session;
    size_t window = stream->in.window, wider = MAX(2 * window, H2_STREAM_WINDOW);
    if (stream->in.consumed - stream->in.widened_at < window || window >= H2_LARGEST_WINDOW ||
        session->window_granted + wider - window > allowance_for(stream))
        return;
    if (nghttp2_session_set_local_window_size(session->nghttp2, 0, stream->id, (int32_t)wider) ==
        0) {
        session->window_granted += wider - window;
        stream->in.window = wider;
        stream->in.widened_at = stream->in.consumed;
    }
}

/* The reader has come back for more, so its last piece has gone on its way. */
static void acknowledge(struct h2_stream *stream)
{
    if (stream->in.unacknowledged > 0 && !stream->closed && !stream->in.ended) {
        nghttp2_session_consume_stream(stream->session->nghttp2, stream->id,
                                       stream->in.unacknowledged);
        stream->in.consumed += stream->in.unacknowledged;
        widen_window(stream);
        h2_session_schedule_send(stream->session);
    }
    stream->in.unacknowledged = 0;
}

static ssize_t read_body(struct http_channel *channel, struct slice *piece, uint64_t until_ns)
{
    struct h2_stream *stream = h2_stream_of(channel);
    acknowledge(stream);
    if (buffer_size(stream->in.reading) == 0) {
        buffer_give(&stream->in.reading);
        while (buffer_size(stream->in.waiting) == 0 && !stream->in.ended) {
            TRY(stream->error == -ERROR_CLOSED ? -ERROR_TRUNCATED : stream->error);
            TRY(condition_wait(&stream->in.changed, "stream data", until_ns));
        }
        TRY(buffer_move(&stream->in.reading, &stream->in.waiting));
    }
    *piece = slice_first(buffer_slice(stream->in.reading), PIECE_LIMIT);
    if (piece->size > 0)
        stream->in.reading->start += (uint32_t)piece->size;
    stream->in.unacknowledged = piece->size;
    channel->read_ended = is_exhausted(stream);
    return (ssize_t)piece->size;
}

static void set_write_timeout(struct http_channel *channel, uint64_t timeout_ns)
{
    h2_stream_of(channel)->out.timeout_ns = timeout_ns;
}

static const struct http_codec codec = {
    .read_head = read_head,
    .read_body = read_body,
    .write_head = h2_write_head,
    .write_body = h2_write_body,
    .write_end = h2_write_end,
    .write_last = h2_write_last,
    .drain = h2_drain,
    .set_write_timeout = set_write_timeout,
};

void h2_stream_init(struct h2_stream *stream, struct h2_session *session, struct arena *arena)
{
    *stream = (struct h2_stream){
        .channel = {.codec = &codec, .arena = arena},
        .session = session,
        .in.window = session->first_window,
        .out.timeout_ns = NEVER,
    };
    list_push(&session->streams, &stream->link);
}

void h2_stream_close(struct h2_stream *stream, int error)
{
    if (stream->closed)
        return;
    stream->closed = true;
    if (!stream->in.ended || !stream->out.sent)
        stream->error = error;
    nghttp2_session_set_stream_user_data(stream->session->nghttp2, stream->id, NULL);
    condition_broadcast(&stream->in.changed);
    condition_broadcast(&stream->out.changed);
    if (stream->session->role->stream_closed)
        stream->session->role->stream_closed(stream);
}

void h2_stream_destroy(struct h2_stream *stream, uint32_t code)
{
    struct h2_session *session = stream->session;
    if (!stream->closed && stream->id) {
        nghttp2_session_set_stream_user_data(session->nghttp2, stream->id, NULL);
        nghttp2_submit_rst_stream(session->nghttp2, 0, stream->id, code);
        h2_session_schedule_send(session);
    }
    session->window_granted -= stream->in.window - session->first_window;
    link_remove(&stream->link);
    buffer_give(&stream->in.reading);
    buffer_give(&stream->in.waiting);
    buffer_give(&stream->out.copied);
}
