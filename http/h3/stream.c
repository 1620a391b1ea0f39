/* A stream's life, and reading from it. */
#include "http/h3/h3.h"

static int read_head(struct http_channel *channel, struct http_head *head, uint64_t until_ns)
{
    return http_incoming_read_head(&h3_stream_of(channel)->in, head, until_ns);
}

static int reopen_window(struct h3_stream *stream)
{
    struct h3_session *session = stream->session;
    size_t size = http_incoming_acknowledge(&stream->in);
    if (size == 0)
        return 0;
    size += http_incoming_widen(&stream->in, &session->window_granted);
    quic_send_soon(session->connection);
    return ngtcp2_conn_extend_max_stream_offset(session->transport, stream->id, size) < 0 ? -ENOMEM
                                                                                          : 0;
}

static ssize_t read_body(struct http_channel *channel, struct slice *piece, uint64_t until_ns)
{
    struct h3_stream *stream = h3_stream_of(channel);
    TRY(reopen_window(stream));
    return http_incoming_read_body(&stream->in, piece, until_ns);
}

static void set_write_timeout(struct http_channel *channel, uint64_t timeout_ns)
{
    h3_stream_of(channel)->out.timeout_ns = timeout_ns;
}

static const struct http_codec codec = {
    .read_head = read_head,
    .read_body = read_body,
    .write_head = h3_write_head,
    .write_body = h3_write_body,
    .write_end = h3_write_end,
    .drain = h3_drain,
    .set_write_timeout = set_write_timeout,
};

void h3_stream_init(struct h3_stream *stream, struct h3_session *session, int64_t id,
                    struct arena *arena)
{
    *stream = (struct h3_stream){
        .channel = {.codec = &codec, .arena = arena},
        .session = session,
        .id = id,
        .in = {&stream->channel, .is_request = session->is_server, .window = HTTP_STREAM_WINDOW},
        .out.timeout_ns = NEVER,
    };
    list_push(&session->streams, &stream->link);
    ngtcp2_conn_set_stream_user_data(session->transport, id, stream);
}

void h3_stream_fail(struct h3_stream *stream, int error, const char *cause)
{
    if (!h3_stream_is_live(stream) || (stream->in.ended && stream->out.sent))
        return;
    stream->in.error = error;
    stream->channel.cause = cause;
    condition_broadcast(&stream->in.changed);
    condition_broadcast(&stream->out.changed);
    if (stream->session->role->stream_failed)
        stream->session->role->stream_failed(stream);
}

static void destroy(struct h3_stream *stream)
{
    link_remove(&stream->link);
    stream->session->role->free(stream);
}

static void reset_unfinished(struct h3_stream *stream, uint64_t code)
{
    struct h3_session *session = stream->session;
    int result = stream->in.ended
                     ? 0
                     : ngtcp2_conn_shutdown_stream_read(session->transport, 0, stream->id, code);
    if (result != NGTCP2_ERR_NOMEM && !stream->out.sent)
        result = ngtcp2_conn_shutdown_stream_write(session->transport, 0, stream->id, code);
    /* With no reset, the peer would wait for this stream as long as the connection lasts. */
    if (result == NGTCP2_ERR_NOMEM)
        quic_fail(session->connection, -ENOMEM, NULL);
    quic_send_soon(session->connection);
}

void h3_stream_release(struct h3_stream *stream, uint64_t code)
{
    struct h3_session *session = stream->session;
    stream->released = true;
    session->window_granted -= stream->in.window - HTTP_STREAM_WINDOW;
    http_incoming_release(&stream->in);
    if (stream->closed)
        destroy(stream);
    else if (!session->error && !(stream->in.ended && stream->out.sent))
        reset_unfinished(stream, code);
}

void h3_stream_close(struct h3_stream *stream)
{
    stream->closed = true;
    stream->session->buffer_count -= stream->out.queue.buffer_count;
    send_queue_clear(&stream->out.queue);
    condition_broadcast(&stream->out.changed);
    if (stream->released)
        destroy(stream);
}
