/* What nghttp3 has parsed, into the streams. It has already refused most of what RFC 9114 4.1.2
 * calls malformed. */
#include "http/h3/h3.h"

static int result_of(int transport_result)
{
    return transport_result < 0 ? NGHTTP3_ERR_CALLBACK_FAILURE : 0;
}

/* Resets the stream after a failure of http_incoming. */
static int check(struct h3_stream *stream, int result)
{
    if (LIKELY(result == 0))
        return 0;
    struct h3_session *session = stream->session;
    if (result == -EMSGSIZE) {
        quic_set_close_code(session->connection, NGHTTP3_H3_EXCESSIVE_LOAD);
        return NGHTTP3_ERR_CALLBACK_FAILURE;
    }
    uint64_t code = result == -ENOMEM            ? NGHTTP3_H3_INTERNAL_ERROR
                    : result == -ERROR_MALFORMED ? NGHTTP3_H3_MESSAGE_ERROR
                                                 : NGHTTP3_H3_EXCESSIVE_LOAD;
    int shut = ngtcp2_conn_shutdown_stream(session->transport, 0, stream->id, code);
    if (result != -ENOMEM && session->role->reset)
        session->role->reset(session);
    h3_stream_fail(stream, result, NULL);
    return result_of(shut);
}

static int on_begin_section(nghttp3_conn *nghttp3, int64_t id, void *context, void *argument)
{
    struct h3_session *session = context;
    struct h3_stream *stream = argument;
    if (!stream && session->is_server) {
        stream = session->role->accept(session, id);
        if (!stream)
            return result_of(ngtcp2_conn_shutdown_stream(session->transport, 0, id,
                                                         NGHTTP3_H3_REQUEST_REJECTED));
        nghttp3_conn_set_stream_user_data(nghttp3, id, stream);
    }
    return h3_stream_is_live(stream)
               ? check(stream, http_incoming_begin_section(&stream->in, HTTP_3))
               : 0;
}

static int on_begin_trailers(nghttp3_conn *nghttp3, int64_t id, void *session, void *stream)
{
    return stream ? on_begin_section(nghttp3, id, session, stream) : 0;
}

static struct slice text_of(const nghttp3_rcbuf *buffer)
{
    nghttp3_vec bytes = nghttp3_rcbuf_get_buf(buffer);
    return (struct slice){(const char *)bytes.base, bytes.len};
}

static int on_field(nghttp3_conn *nghttp3, int64_t id, int32_t token, nghttp3_rcbuf *name,
                    nghttp3_rcbuf *value, uint8_t flags, void *session, void *argument)
{
    (void)nghttp3, (void)id, (void)session;
    struct h3_stream *stream = argument;
    if (!h3_stream_is_live(stream))
        return 0;
    stream->has_priority |= token == NGHTTP3_QPACK_TOKEN_PRIORITY;
    return check(stream, http_incoming_add_field(&stream->in, text_of(name), text_of(value),
                                                 flags & NGHTTP3_NV_FLAG_NEVER_INDEX));
}

static int on_end_section(nghttp3_conn *nghttp3, int64_t id, int fin, void *context, void *argument)
{
    (void)nghttp3, (void)id, (void)fin;
    const struct h3_session *session = context;
    struct h3_stream *stream = argument;
    if (h3_stream_is_live(stream) && http_incoming_end_section(&stream->in) &&
        session->role->head_received)
        session->role->head_received(stream);
    return 0;
}

static int on_data(nghttp3_conn *nghttp3, int64_t id, const uint8_t *data, size_t size,
                   void *session, void *argument)
{
    (void)nghttp3, (void)id, (void)session;
    struct h3_stream *stream = argument;
    struct slice bytes = {(const char *)data, size};
    return h3_stream_is_live(stream) ? check(stream, http_incoming_add_bytes(&stream->in, bytes))
                                     : 0;
}

static int on_end(nghttp3_conn *nghttp3, int64_t id, void *session, void *argument)
{
    (void)nghttp3, (void)id, (void)session;
    struct h3_stream *stream = argument;
    if (!h3_stream_is_live(stream))
        return 0;
    if (!stream->in.in_body)
        return check(stream, -ERROR_MALFORMED);
    stream->in.ended = true;
    condition_broadcast(&stream->in.changed);
    return 0;
}

/* nghttp3 asks for these two, as for a request that comes after the last GOAWAY. */
static int stop_sending(nghttp3_conn *nghttp3, int64_t id, uint64_t code, void *context,
                        void *stream)
{
    (void)nghttp3, (void)stream;
    const struct h3_session *session = context;
    return result_of(ngtcp2_conn_shutdown_stream_read(session->transport, 0, id, code));
}

static int reset_stream(nghttp3_conn *nghttp3, int64_t id, uint64_t code, void *context,
                        void *stream)
{
    (void)nghttp3, (void)stream;
    const struct h3_session *session = context;
    return result_of(ngtcp2_conn_shutdown_stream_write(session->transport, 0, id, code));
}

/* A client's GOAWAY is about pushes, which weft never makes. */
static int on_goaway(nghttp3_conn *nghttp3, int64_t first_refused, void *context)
{
    (void)nghttp3;
    struct h3_session *session = context;
    if (session->is_server)
        return 0;
    session->going_away = true;
    LIST_FOR_EACH(link, &session->streams) {
        struct h3_stream *stream = CONTAINER_OF(link, struct h3_stream, link);
        if (stream->id >= first_refused && stream->in.heads == 0)
            h3_stream_fail(stream, -ERROR_GOING_AWAY, NULL);
    }
    session->role->limits_changed(session);
    return 0;
}

void h3_set_receive_callbacks(nghttp3_callbacks *callbacks)
{
    callbacks->begin_headers = on_begin_section;
    callbacks->begin_trailers = on_begin_trailers;
    callbacks->recv_header = callbacks->recv_trailer = on_field;
    callbacks->end_headers = callbacks->end_trailers = on_end_section;
    callbacks->recv_data = on_data;
    callbacks->end_stream = on_end;
    callbacks->stop_sending = stop_sending;
    callbacks->reset_stream = reset_stream;
    callbacks->shutdown = on_goaway;
}
