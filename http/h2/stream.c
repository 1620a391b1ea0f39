/* A stream's life, and reading from it. */
#include "http/h2/h2.h"

static int read_head(struct http_channel *channel, struct http_head *head, uint64_t until_ns)
{
    return http_incoming_read_head(&h2_stream_of(channel)->in, head, until_ns);
}

static void reopen_window(struct h2_stream *stream)
{
    struct h2_session *session = stream->session;
    size_t size = http_incoming_acknowledge(&stream->in);
    if (size == 0)
        return;
    nghttp2_session_consume_stream(session->nghttp2, stream->id, size);
    if (http_incoming_widen(&stream->in, &session->window_granted) > 0)
        nghttp2_session_set_local_window_size(session->nghttp2, 0, stream->id,
                                              (int32_t)stream->in.window);
    h2_session_schedule_send(session);
}

static ssize_t read_body(struct http_channel *channel, struct slice *piece, uint64_t until_ns)
{
    struct h2_stream *stream = h2_stream_of(channel);
    reopen_window(stream);
    return http_incoming_read_body(&stream->in, piece, until_ns);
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
        .in = {&stream->channel, .is_request = session->is_server, .window = session->first_window},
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
        stream->in.error = error;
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
    http_incoming_release(&stream->in);
    buffer_give(&stream->out.copied);
}
