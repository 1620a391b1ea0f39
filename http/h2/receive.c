/* What nghttp2 has parsed, into the streams. It has already refused what RFC 9113 8 calls
 * malformed, but for the few rules in http/multiplex/incoming.c. */
#include "http/h2/h2.h"

static struct h2_stream *find(nghttp2_session *nghttp2, int32_t id)
{
    struct h2_stream *stream = nghttp2_session_get_stream_user_data(nghttp2, id);
    return stream && !stream->closed ? stream : NULL;
}

static int reset(struct h2_stream *stream, uint32_t code, int error)
{
    nghttp2_submit_rst_stream(stream->session->nghttp2, 0, stream->id, code);
    h2_stream_close(stream, error);
    return 0;
}

static int run_out_of_memory(struct h2_stream *stream)
{
    return reset(stream, NGHTTP2_INTERNAL_ERROR, -ENOMEM);
}

static int on_begin_headers(nghttp2_session *nghttp2, const nghttp2_frame *frame, void *argument)
{
    struct h2_session *session = argument;
    int32_t id = frame->hd.stream_id;
    struct h2_stream *stream = find(nghttp2, id);
    if (session->is_server && frame->headers.cat == NGHTTP2_HCAT_REQUEST) {
        stream = session->role->accept(session, id);
        if (!stream)
            nghttp2_submit_rst_stream(nghttp2, 0, id, NGHTTP2_REFUSED_STREAM);
        nghttp2_session_set_stream_user_data(nghttp2, id, stream);
    }
    int result = stream ? http_incoming_begin_section(&stream->in, HTTP_2) : 0;
    if (result == -ENOMEM)
        return run_out_of_memory(stream);
    return result < 0 ? reset(stream, NGHTTP2_ENHANCE_YOUR_CALM, result) : 0;
}

static int on_header(nghttp2_session *nghttp2, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_size, const uint8_t *value, size_t value_size, uint8_t flags,
                     void *session)
{
    (void)session;
    struct h2_stream *stream = find(nghttp2, frame->hd.stream_id);
    if (!stream)
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;

    int result = http_incoming_add_field(&stream->in, (struct slice){(const char *)name, name_size},
                                         (struct slice){(const char *)value, value_size},
                                         flags & NGHTTP2_NV_FLAG_NO_INDEX);
    if (result == -EMSGSIZE)
        return NGHTTP2_ERR_CALLBACK_FAILURE;
    if (result == -ERROR_HEAD_TOO_LARGE)
        return reset(stream, NGHTTP2_ENHANCE_YOUR_CALM, result);
    if (result == -ENOMEM)
        return run_out_of_memory(stream);
    return result < 0 ? reset(stream, NGHTTP2_PROTOCOL_ERROR, result) : 0;
}

/* Versions of nghttp2 differ in whether they would drop such a field, or its stream. */
static int on_invalid_header(nghttp2_session *nghttp2, const nghttp2_frame *frame,
                             const uint8_t *name, size_t name_size, const uint8_t *value,
                             size_t value_size, uint8_t flags, void *session)
{
    (void)name, (void)name_size, (void)value, (void)value_size, (void)flags, (void)session;
    struct h2_stream *stream = find(nghttp2, frame->hd.stream_id);
    if (stream) {
        stream->channel.cause = "A field has a character that is not allowed";
        reset(stream, NGHTTP2_PROTOCOL_ERROR, -ERROR_MALFORMED);
    }
    return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
}

static void end_section(struct h2_stream *stream)
{
    if (http_incoming_end_section(&stream->in) && stream->session->role->head_received)
        stream->session->role->head_received(stream);
}

static void note_connection_frame(struct h2_session *session, const nghttp2_frame *frame)
{
    const struct h2_role *role = session->role;
    if (frame->hd.type == NGHTTP2_GOAWAY) {
        session->going_away = true;
        session->goaway_code = frame->goaway.error_code;
    } else if (frame->hd.type == NGHTTP2_SETTINGS && role->settings_received) {
        role->settings_received(session);
    } else if (frame->hd.type == NGHTTP2_RST_STREAM && role->reset) {
        role->reset(session);
    }
}

static int on_frame(nghttp2_session *nghttp2, const nghttp2_frame *frame, void *session)
{
    if (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA) {
        note_connection_frame(session, frame);
        return 0;
    }
    struct h2_stream *stream = find(nghttp2, frame->hd.stream_id);
    if (!stream)
        return 0;
    stream->in.ended = frame->hd.flags & NGHTTP2_FLAG_END_STREAM;
    condition_broadcast(&stream->in.changed);
    if (frame->hd.type == NGHTTP2_HEADERS)
        end_section(stream);
    return 0;
}

static int on_data(nghttp2_session *nghttp2, uint8_t flags, int32_t id, const uint8_t *data,
                   size_t size, void *session)
{
    (void)flags, (void)session;
    struct h2_stream *stream = find(nghttp2, id);
    nghttp2_session_consume_connection(nghttp2, size);
    if (!stream)
        return 0;
    return http_incoming_add_bytes(&stream->in, (struct slice){(const char *)data, size}) < 0
               ? run_out_of_memory(stream)
               : 0;
}

/* Closing at once keeps the stream's fiber from acting on a message that is about to be reset. */
static int on_invalid_frame(nghttp2_session *nghttp2, const nghttp2_frame *frame, int error,
                            void *session)
{
    (void)session;
    struct h2_stream *stream = find(nghttp2, frame->hd.stream_id);
    if (stream) {
        stream->channel.cause = nghttp2_strerror(error);
        h2_stream_close(stream, -ERROR_MALFORMED);
    }
    return 0;
}

static int on_close(nghttp2_session *nghttp2, int32_t id, uint32_t code, void *argument)
{
    struct h2_session *session = argument;
    struct h2_stream *stream = find(nghttp2, id);
    if (!stream)
        return 0;
    if (session->out_of_memory) {
        h2_stream_close(stream, -ENOMEM);
        return 0;
    }
    if (!stream->in.ended)
        stream->channel.cause = nghttp2_http2_strerror(code);
    if (code == NGHTTP2_REFUSED_STREAM && stream->in.heads == 0)
        h2_stream_close(stream, session->going_away ? -ERROR_GOING_AWAY : -ERROR_REFUSED);
    else
        h2_stream_close(stream, -ERROR_STREAM_RESET);
    return 0;
}

void h2_set_receive_callbacks(nghttp2_session_callbacks *callbacks)
{
    nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin_headers);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_invalid_header_callback(callbacks, on_invalid_header);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_invalid_frame_recv_callback(callbacks, on_invalid_frame);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_close);
}
