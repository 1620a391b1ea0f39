/* What passes between QUIC and nghttp3. */
#include "http/h3/h3.h"

_Static_assert((int)QUIC_STREAM_WINDOW == (int)HTTP_STREAM_WINDOW, "windows grow from this size");

/* nghttp3 counts PRIORITY_UPDATE and unknown frames, which a browser may send with each request. */
enum { ODD_FRAME_BURST = 10000, ODD_FRAMES_A_SECOND = 1000 };

const char *h3_code_name(uint64_t code)
{
    static const char *const names[] = {
        "H3_NO_ERROR",
        "H3_GENERAL_PROTOCOL_ERROR",
        "H3_INTERNAL_ERROR",
        "H3_STREAM_CREATION_ERROR",
        "H3_CLOSED_CRITICAL_STREAM",
        "H3_FRAME_UNEXPECTED",
        "H3_FRAME_ERROR",
        "H3_EXCESSIVE_LOAD",
        "H3_ID_ERROR",
        "H3_SETTINGS_ERROR",
        "H3_MISSING_SETTINGS",
        "H3_REQUEST_REJECTED",
        "H3_REQUEST_CANCELLED",
        "H3_REQUEST_INCOMPLETE",
        "H3_MESSAGE_ERROR",
        "H3_CONNECT_ERROR",
        "H3_VERSION_FALLBACK",
    };
    uint64_t index = code - NGHTTP3_H3_NO_ERROR;
    return index < COUNT_OF(names) ? names[index] : NULL;
}

/* Any failure of nghttp3 ends the connection, a malformed message too, as RFC 9114 8 allows. */
static int check(struct h3_session *session, nghttp3_ssize result)
{
    if (LIKELY(result >= 0))
        return 0;
    uint64_t code = nghttp3_err_infer_quic_app_error_code((int)result);
    quic_set_close_code(session->connection, code);
    h3_session_fail(session, result == NGHTTP3_ERR_NOMEM ? -ENOMEM : -ERROR_MALFORMED,
                    h3_code_name(code));
    return session->error;
}

/* A paused stream holds only its own window: the connection's is given back as bytes arrive. */
static int received(void *context, int64_t id, void *stream, struct slice bytes, bool fin)
{
    (void)stream;
    struct h3_session *session = context;
    TRY(session->error);
    nghttp3_ssize framing_size = nghttp3_conn_read_stream2(
        session->nghttp3, id, (const uint8_t *)bytes.data, bytes.size, fin, fiber_now());
    TRY(check(session, framing_size));
    ngtcp2_conn_extend_max_offset(session->transport, bytes.size);
    if (fin || framing_size == 0)
        return 0;
    return ngtcp2_conn_extend_max_stream_offset(session->transport, id, (uint64_t)framing_size);
}

static int acknowledged(void *context, int64_t id, void *stream, uint64_t size)
{
    (void)stream;
    struct h3_session *session = context;
    TRY(session->error);
    return check(session, nghttp3_conn_add_ack_offset(session->nghttp3, id, size));
}

static void note_reset(struct h3_session *session, struct h3_stream *stream, uint64_t code)
{
    if (stream && !h3_stream_is_live(stream))
        return;
    if (session->role->reset)
        session->role->reset(session);
    if (!stream)
        return;
    int refusal = session->going_away ? -ERROR_GOING_AWAY : -ERROR_REFUSED;
    bool is_refused = code == NGHTTP3_H3_REQUEST_REJECTED && stream->in.heads == 0;
    h3_stream_fail(stream, is_refused ? refusal : -ERROR_STREAM_RESET, h3_code_name(code));
}

static int closed(void *context, int64_t id, void *argument, uint64_t code)
{
    struct h3_session *session = context;
    struct h3_stream *stream = argument;
    TRY(session->error);
    int result = nghttp3_conn_close_stream(session->nghttp3, id,
                                           code == QUIC_NO_CODE ? NGHTTP3_H3_NO_ERROR : code);
    if (stream) {
        stream->out.stopped = !stream->out.sent;
        if (!stream->in.ended || (session->is_server && stream->out.stopped))
            note_reset(session, stream, code);
        h3_stream_close(stream);
    } else if (ngtcp2_is_bidi_stream(id) && session->role->unused_stream_closed) {
        session->role->unused_stream_closed(session);
    }
    return result == NGHTTP3_ERR_STREAM_NOT_FOUND ? 0 : check(session, result);
}

static int stopped_reading(void *context, int64_t id, void *stream, uint64_t code)
{
    (void)stream, (void)code;
    struct h3_session *session = context;
    TRY(session->error);
    return check(session, nghttp3_conn_shutdown_stream_read(session->nghttp3, id));
}

static int reset(void *context, int64_t id, void *argument, uint64_t code)
{
    struct h3_session *session = context;
    struct h3_stream *stream = argument;
    TRY(stopped_reading(session, id, stream, code));
    if (!ngtcp2_is_bidi_stream(id) || (stream && stream->in.ended))
        return 0;
    note_reset(session, stream, code);
    if (stream && stream->released)
        return 0;
    return ngtcp2_conn_shutdown_stream_write(session->transport, 0, id,
                                             NGHTTP3_H3_REQUEST_CANCELLED);
}

static int unblocked(void *context, int64_t id, void *argument)
{
    struct h3_session *session = context;
    struct h3_stream *stream = argument;
    TRY(session->error);
    if (stream)
        condition_broadcast(&stream->out.changed);
    return check(session, nghttp3_conn_unblock_stream(session->nghttp3, id));
}

static int more_streams(void *context)
{
    struct h3_session *session = context;
    if (session->role->limits_changed)
        session->role->limits_changed(session);
    return 0;
}

static int take_offer(struct h3_session *session)
{
    struct quic_output *offer = &session->offer;
    nghttp3_vec pieces[COUNT_OF(offer->pieces)];
    int fin;
    nghttp3_ssize count =
        nghttp3_conn_writev_stream(session->nghttp3, &offer->id, &fin, pieces, COUNT_OF(pieces));
    TRY(check(session, count));
    offer->fin = fin;
    offer->count = (size_t)count;
    session->offer_size = 0;
    for (size_t i = 0; i < offer->count; i++) {
        offer->pieces[i] = (ngtcp2_vec){pieces[i].base, pieces[i].len};
        session->offer_size += pieces[i].len;
    }
    return 0;
}

static int next_output(void *context, struct quic_output *output)
{
    struct h3_session *session = context;
    const struct quic_output *offer = &session->offer;
    if (session->error)
        return 0;
    if (session->offer_written == 0)
        TRY(take_offer(session));
    output->id = offer->id;
    output->fin = offer->fin;
    for (size_t i = 0, skipped = session->offer_written; i < offer->count; i++) {
        ngtcp2_vec piece = offer->pieces[i];
        if (skipped < piece.len)
            output->pieces[output->count++] =
                (ngtcp2_vec){piece.base + skipped, piece.len - skipped};
        skipped -= MIN(skipped, piece.len);
    }
    return 0;
}

/* The lookup changes nothing, so it is safe while a packet is being built. */
static struct h3_stream *find(const struct h3_session *session, int64_t id)
{
    return ngtcp2_conn_get_stream_user_data(session->transport, id);
}

static int settle_offer(struct h3_session *session)
{
    size_t size = session->offer_written;
    struct h3_stream *stream = find(session, session->offer.id);
    session->offer_written = 0;
    if (stream) {
        stream->channel.bytes_written += size;
        stream->out.framed -= MIN(stream->out.framed, size);
        stream->out.sent = session->offer.fin && size == session->offer_size;
        stream->out.progress_ns = session->progress_ns = fiber_now();
        condition_broadcast(&stream->out.changed);
    }
    return check(session, nghttp3_conn_add_write_offset(session->nghttp3, session->offer.id, size));
}

static int wrote(void *context, int64_t id, size_t size)
{
    (void)id;
    struct h3_session *session = context;
    session->offer_written += size;
    return session->offer_written == session->offer_size ? settle_offer(session) : 0;
}

/* A failure stays in the session, where its reader finds it. */
static void stop_writing(void *context)
{
    struct h3_session *session = context;
    if (session->offer_written > 0 && !session->error && settle_offer(session) < 0)
        quic_interrupt(session->connection);
}

static void blocked(void *context, int64_t id)
{
    struct h3_session *session = context;
    stop_writing(session);
    nghttp3_conn_block_stream(session->nghttp3, id);
}

/* A client reads on: a server that has answered early stops the upload in this way. */
static void write_shut(void *context, int64_t id)
{
    struct h3_session *session = context;
    struct h3_stream *stream = find(session, id);
    stop_writing(session);
    nghttp3_conn_shutdown_stream_write(session->nghttp3, id);
    if (!stream)
        return;
    stream->out.stopped = true;
    condition_broadcast(&stream->out.changed);
    if (session->is_server)
        note_reset(session, stream, NGHTTP3_H3_REQUEST_CANCELLED);
}

static const struct quic_application application = {
    .received = received,
    .acknowledged = acknowledged,
    .closed = closed,
    .reset = reset,
    .stopped_reading = stopped_reading,
    .unblocked = unblocked,
    .more_streams = more_streams,
    .next_output = next_output,
    .wrote = wrote,
    .blocked = blocked,
    .write_shut = write_shut,
    .sent = stop_writing,
};

/* QPACK gets no dynamic table in either direction. So no head waits for another stream's lost
 * packet, and an idle connection holds no table. */
static int create_nghttp3(struct h3_session *session)
{
    nghttp3_callbacks callbacks = {0};
    h3_set_receive_callbacks(&callbacks);
    h3_set_send_callbacks(&callbacks);
    nghttp3_settings settings;
    nghttp3_settings_default(&settings);
    settings.max_field_section_size = HTTP_FIELD_SECTION_LIMIT;
    settings.qpack_max_dtable_capacity = settings.qpack_encoder_max_dtable_capacity = 0;
    settings.glitch_ratelim_burst = ODD_FRAME_BURST;
    settings.glitch_ratelim_rate = ODD_FRAMES_A_SECOND;
    return session->is_server
               ? nghttp3_conn_server_new(&session->nghttp3, &callbacks, &settings, NULL, session)
               : nghttp3_conn_client_new(&session->nghttp3, &callbacks, &settings, NULL, session);
}

static int open_control_streams(struct h3_session *session)
{
    int64_t control, encoder, decoder;
    TRY(ngtcp2_conn_open_uni_stream(session->transport, &control, NULL));
    TRY(ngtcp2_conn_open_uni_stream(session->transport, &encoder, NULL));
    TRY(ngtcp2_conn_open_uni_stream(session->transport, &decoder, NULL));
    TRY(nghttp3_conn_bind_control_stream(session->nghttp3, control));
    return nghttp3_conn_bind_qpack_streams(session->nghttp3, encoder, decoder);
}

int h3_session_init(struct h3_session *session, const struct h3_role *role,
                    struct quic_connection *connection)
{
    *session = (struct h3_session){.role = role,
                                   .connection = connection,
                                   .transport = quic_transport(connection),
                                   .is_server = role->accept};
    if (create_nghttp3(session) < 0)
        return -ENOMEM;
    int result = open_control_streams(session);
    if (result < 0) {
        nghttp3_conn_del(session->nghttp3);
        quic_set_close_code(connection, NGHTTP3_H3_GENERAL_PROTOCOL_ERROR);
        return result == NGTCP2_ERR_STREAM_ID_BLOCKED ? -ERROR_MALFORMED : -ENOMEM;
    }
    quic_attach(connection, &application, session);
    quic_send_soon(connection);
    return 0;
}

void h3_session_fail(struct h3_session *session, int error, const char *cause)
{
    if (session->error)
        return;
    session->error = error;
    LIST_FOR_EACH(link, &session->streams) {
        struct h3_stream *stream = CONTAINER_OF(link, struct h3_stream, link);
        bool unsent = !session->is_server && stream->channel.bytes_written == 0;
        h3_stream_fail(stream, unsent && !error_is_shortage(error) ? -ERROR_GOING_AWAY : error,
                       cause);
    }
}

void h3_session_destroy(struct h3_session *session)
{
    quic_set_close_code(session->connection, NGHTTP3_H3_NO_ERROR);
    quic_attach(session->connection, NULL, NULL);
    nghttp3_conn_del(session->nghttp3);
    LIST_FOR_EACH(link, &session->streams)
        h3_stream_close(CONTAINER_OF(link, struct h3_stream, link));
}
