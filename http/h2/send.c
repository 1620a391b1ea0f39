/* Writing to a stream. A small piece is copied, so that a whole response can share a send. A large
 * one is lent, and its writer parks until flow control has let it all through. */
#include "http/h2/h2.h"
#include "http/multiplex/outgoing.h"

enum { COPY_LIMIT = 16 << 10, FRAME_HEADER_SIZE = 9, FIELDS_ON_STACK = 48 };

/* In HPACK's table these would push out the fields that do repeat, and slow each search. */
#define NEVER_REPEATED (HTTP_BIT(HTTP_REQUEST_ID) | HTTP_BIT(HTTP_SERVER_TIMING))

/* Fields as nghttp2 takes them. It copies them, and puts their names in lower case. */
struct field_list {
    struct http_outgoing outgoing;
    nghttp2_nv *items;
    size_t count;
    nghttp2_nv storage[FIELDS_ON_STACK];
};

static void list_add(struct http_outgoing *outgoing, const struct http_field *field)
{
    struct field_list *list = CONTAINER_OF(outgoing, struct field_list, outgoing);
    bool is_unindexed = field->is_secret || HTTP_BIT(field->known) & NEVER_REPEATED;
    list->items[list->count++] =
        (nghttp2_nv){(uint8_t *)field->name.data, (uint8_t *)field->value.data, field->name.size,
                     field->value.size, is_unindexed ? NGHTTP2_NV_FLAG_NO_INDEX : 0};
}

static int list_init(struct field_list *list, const struct http_fields *fields, struct arena *arena)
{
    size_t capacity = fields->count + HTTP_ADDED_FIELD_LIMIT;
    list->outgoing.add = list_add;
    list->count = 0;
    list->items = capacity <= FIELDS_ON_STACK
                      ? list->storage
                      : arena_allocate(arena, capacity * sizeof *list->items);
    return list->items ? 0 : -ENOMEM;
}

static size_t unsent_size(const struct h2_stream *stream)
{
    return buffer_size(stream->out.copied) + stream->out.lent.size;
}

static int submit_trailers(struct h2_stream *stream)
{
    struct field_list list;
    TRY(list_init(&list, &stream->out.trailers, stream->channel.arena));
    http_outgoing_add_fields(&list.outgoing, &stream->out.trailers);
    return nghttp2_submit_trailer(stream->session->nghttp2, stream->id, list.items, list.count);
}

/* An end that has no bytes to go with needs no window, but nghttp2 would wait for one before any
 * DATA. So it is submitted as trailers, even if there are none, once all else has gone. */
static void end_if_due(struct h2_stream *stream)
{
    if (!stream->out.owes_end || unsent_size(stream) > 0 || stream->channel.bytes_written == 0)
        return;
    stream->out.owes_end = false;
    if (submit_trailers(stream) < 0)
        nghttp2_submit_rst_stream(stream->session->nghttp2, 0, stream->id, NGHTTP2_INTERNAL_ERROR);
}

/* nghttp2 asks how much the next DATA frame holds, and then has send_data write it. */
static ssize_t measure_data(nghttp2_session *nghttp2, int32_t id, uint8_t *unused, size_t capacity,
                            uint32_t *flags, nghttp2_data_source *source, void *session)
{
    (void)unused, (void)source, (void)session;
    struct h2_stream *stream = nghttp2_session_get_stream_user_data(nghttp2, id);
    if (!stream || unsent_size(stream) == 0)
        return NGHTTP2_ERR_DEFERRED;
    *flags |= NGHTTP2_DATA_FLAG_NO_COPY;
    if (stream->out.owes_end && unsent_size(stream) <= capacity && stream->out.trailers.count == 0)
        *flags |= NGHTTP2_DATA_FLAG_EOF;
    return (ssize_t)MIN(unsent_size(stream), capacity);
}

static int send_data(nghttp2_session *nghttp2, nghttp2_frame *frame, const uint8_t *header,
                     size_t size, nghttp2_data_source *source, void *argument)
{
    (void)source;
    struct h2_session *session = argument;
    struct h2_stream *stream = nghttp2_session_get_stream_user_data(nghttp2, frame->hd.stream_id);
    /* Room for the frames to come saves moving this one to a larger buffer. */
    size_t expected = MAX(size, MIN(unsent_size(stream), 2 * size));
    char *at = stream_reserve(session->stream, FRAME_HEADER_SIZE + expected);
    if (!at)
        return NGHTTP2_ERR_CALLBACK_FAILURE;

    struct slice copied = slice_first(buffer_slice(stream->out.copied), size);
    struct slice lent = slice_first(stream->out.lent, size - copied.size);
    memcpy(at, header, FRAME_HEADER_SIZE);
    slice_put_large(slice_put_large(at + FRAME_HEADER_SIZE, copied), lent);
    stream_commit(session->stream, FRAME_HEADER_SIZE + size);

    if (copied.size == buffer_size(stream->out.copied))
        buffer_give(&stream->out.copied);
    else
        stream->out.copied->start += (uint32_t)copied.size;
    stream->out.lent = slice_after(stream->out.lent, lent.size);
    stream->out.last_sent_ns = fiber_now();
    if (unsent_size(stream) == 0)
        condition_broadcast(&stream->out.changed);
    return stream_backlog(session->stream) > H2_BACKLOG_LIMIT ? NGHTTP2_ERR_PAUSE : 0;
}

static void note_reset_sent(struct h2_session *session, struct h2_stream *stream, uint32_t code)
{
    if (code == NGHTTP2_NO_ERROR || code == NGHTTP2_CANCEL || code == NGHTTP2_INTERNAL_ERROR)
        return;
    if (session->role->reset)
        session->role->reset(session);
    if (stream) {
        stream->channel.cause = nghttp2_http2_strerror(code);
        h2_stream_close(stream, -ERROR_MALFORMED);
    }
}

static int on_frame_sent(nghttp2_session *nghttp2, const nghttp2_frame *frame, void *argument)
{
    struct h2_session *session = argument;
    struct h2_stream *stream = nghttp2_session_get_stream_user_data(nghttp2, frame->hd.stream_id);
    if (frame->hd.type == NGHTTP2_GOAWAY && frame->goaway.error_code != NGHTTP2_NO_ERROR)
        session->goaway_code = frame->goaway.error_code;
    if (frame->hd.type == NGHTTP2_RST_STREAM)
        note_reset_sent(session, stream, frame->rst_stream.error_code);
    if (!stream || (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA))
        return 0;
    stream->channel.bytes_written += FRAME_HEADER_SIZE + frame->hd.length;
    if (frame->hd.flags & NGHTTP2_FLAG_END_STREAM) {
        stream->out.sent = true;
        condition_broadcast(&stream->out.changed);
    } else {
        end_if_due(stream);
    }
    return 0;
}

void h2_set_send_callbacks(nghttp2_session_callbacks *callbacks)
{
    nghttp2_session_callbacks_set_send_data_callback(callbacks, send_data);
    nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_frame_sent);
}

static const nghttp2_data_provider body_provider = {.read_callback = measure_data};

static int submit_request(struct h2_stream *stream, const struct http_head *head,
                          struct field_list *list)
{
    struct h2_session *session = stream->session;
    bool secure = stream_is_layered(session->stream);
    http_outgoing_add_request(&list->outgoing, head, secure ? SLICE("https") : SLICE("http"));
    stream->channel.write_ended = !head->has_body;
    int32_t id = nghttp2_submit_request(session->nghttp2, NULL, list->items, list->count,
                                        head->has_body ? &body_provider : NULL, stream);
    stream->id = MAX(id, 0);
    return id;
}

static int submit_response(struct h2_stream *stream, const struct http_head *head,
                           struct field_list *list)
{
    nghttp2_session *nghttp2 = stream->session->nghttp2;
    http_outgoing_add_response(&list->outgoing, head);
    if (http_status_is_interim(head->status))
        return nghttp2_submit_headers(nghttp2, 0, stream->id, NULL, list->items, list->count, NULL);

    bool has_body =
        head->has_body && !stream->in.is_head_request && http_status_allows_body(head->status);
    stream->channel.write_ended = !has_body;
    return nghttp2_submit_response(nghttp2, stream->id, list->items, list->count,
                                   has_body ? &body_provider : NULL);
}

static int check_open(const struct h2_stream *stream)
{
    return stream->closed ? -EPIPE : 0;
}

int h2_write_head(struct http_channel *channel, const struct http_head *head)
{
    struct h2_stream *stream = h2_stream_of(channel);
    struct field_list list;
    TRY(check_open(stream));
    TRY(list_init(&list, &head->fields, channel->arena));
    h2_session_schedule_send(stream->session);
    int result = stream->session->is_server ? submit_response(stream, head, &list)
                                            : submit_request(stream, head, &list);
    return result < 0 ? -ENOMEM : 0;
}

static void resume(struct h2_stream *stream)
{
    nghttp2_session_resume_data(stream->session->nghttp2, stream->id);
    h2_session_schedule_send(stream->session);
}

/* The timeout starts again with each frame. Waiting for the socket, and not for the peer's window,
 * is timed by the session. */
static int await_progress(struct h2_stream *stream)
{
    const struct h2_session *session = stream->session;
    TRY(check_open(stream));
    int result;
    uint64_t since_ns = fiber_now();
    while ((result = condition_wait(&stream->out.changed, "stream window",
                                    clock_after(since_ns, stream->out.timeout_ns))) == -ETIME &&
           stream->out.last_sent_ns > since_ns)
        since_ns = stream->out.last_sent_ns;
    bool only_congested =
        result == -ETIME && session->congested &&
        nghttp2_session_get_stream_remote_window_size(session->nghttp2, stream->id) > 0;
    if (result == -ETIME && !only_congested)
        stream->out.timeout_ns = 0;
    return only_congested ? 0 : result;
}

int h2_write_body(struct http_channel *channel, struct slice piece)
{
    struct h2_stream *stream = h2_stream_of(channel);
    TRY(check_open(stream));
    resume(stream);
    if (buffer_size(stream->out.copied) + piece.size <= COPY_LIMIT)
        return buffer_append(&stream->out.copied, piece);

    int result = 0;
    stream->out.lent = piece;
    h2_session_send_now(stream->session, piece.size);
    while (result == 0 && stream->out.lent.size > 0)
        result = await_progress(stream);
    bool all_taken = stream->out.lent.size == 0;
    /* A tunnel goes on writing after a cancel, and must know where it stands. */
    if (result == -ECANCELED && !all_taken && piece.size <= COPY_LIMIT &&
        buffer_append(&stream->out.copied, stream->out.lent) < 0)
        result = -ENOMEM;
    stream->out.lent = (struct slice){0};
    return all_taken ? 0 : result;
}

int h2_write_last(struct http_channel *channel, struct slice piece)
{
    struct h2_stream *stream = h2_stream_of(channel);
    stream->out.owes_end = true;
    int result = h2_write_body(channel, piece);
    if (result < 0)
        stream->out.owes_end = false;
    channel->write_ended = result == 0;
    return result;
}

int h2_write_end(struct http_channel *channel, const struct http_fields *trailers)
{
    struct h2_stream *stream = h2_stream_of(channel);
    TRY(check_open(stream));
    if (trailers)
        stream->out.trailers = *trailers;
    channel->write_ended = stream->out.owes_end = true;
    end_if_due(stream);
    resume(stream);
    return 0;
}

int h2_drain(struct http_channel *channel)
{
    struct h2_stream *stream = h2_stream_of(channel);
    while (channel->write_ended ? !stream->out.sent : unsent_size(stream) > 0)
        TRY(await_progress(stream));
    return 0;
}
