#include "http/h2/h2.h"

#include "tls/stream.h"

#include <pthread.h>
#include <stdlib.h>

/* A paused stream holds only its own window: the connection's is given back as bytes arrive. */
enum { CONNECTION_WINDOW = 16 << 20, FRAME_HEADER_SIZE = 9 };

#define WRITE_TIMEOUT_NS (60 * SECOND)

static nghttp2_session_callbacks *callbacks;
static nghttp2_option *options;

/* Since nghttp2 1.67. Weak, because the library at run time may be newer than its header was. */
// NOLINTNEXTLINE(readability-redundant-declaration)
__attribute__((weak)) void nghttp2_option_set_glitch_rate_limit(nghttp2_option *option,
                                                                uint64_t burst, uint64_t rate);

static void create_callbacks_and_options(void)
{
    if (nghttp2_session_callbacks_new(&callbacks) < 0 || nghttp2_option_new(&options) < 0)
        return;
    h2_set_receive_callbacks(callbacks);
    h2_set_send_callbacks(callbacks);
    nghttp2_option_set_no_auto_window_update(options, 1);
    nghttp2_option_set_no_closed_streams(options, 1);
    nghttp2_option_set_max_send_header_block_length(options, 8 * HTTP_HEAD_LIMIT);
    /* The server has its own limit on resets. */
    nghttp2_option_set_stream_reset_rate_limit(options, UINT32_MAX, UINT32_MAX);
    /* It would hold against the peer each DATA frame that was in flight when weft reset a stream.
     */
    if (nghttp2_option_set_glitch_rate_limit)
        nghttp2_option_set_glitch_rate_limit(options, UINT32_MAX, UINT32_MAX);
}

/* A reset or a window update that found no memory would leave the peer waiting, and nghttp2 cannot
 * go on after such a failure anyway. So it is noticed here, and not at each call. */
static void *note_allocation(struct h2_session *session, void *memory)
{
    if (UNLIKELY(!memory))
        session->out_of_memory = true;
    return memory;
}

static void *allocate(size_t size, void *session)
{
    return note_allocation(session, malloc(size));
}

static void *allocate_zeroes(size_t count, size_t size, void *session)
{
    return note_allocation(session, calloc(count, size));
}

static void *resize(void *memory, size_t size, void *session)
{
    return note_allocation(session, realloc(memory, size));
}

static void release(void *memory, void *session)
{
    (void)session;
    free(memory);
}

static int create_nghttp2(struct h2_session *session)
{
    nghttp2_mem allocator = {session, allocate, release, allocate_zeroes, resize};
    return (session->is_server ? nghttp2_session_server_new3 : nghttp2_session_client_new3)(
        &session->nghttp2, callbacks, session, options, &allocator);
}

static bool has_finished(const struct h2_session *session)
{
    return !nghttp2_session_want_read(session->nghttp2) &&
           !nghttp2_session_want_write(session->nghttp2);
}

/* Trailers with no fields go out as the empty DATA frame that peers are used to. */
static int append_frame(struct stream *stream, const uint8_t *bytes, size_t size)
{
    uint8_t end[FRAME_HEADER_SIZE];
    if (size == sizeof end && bytes[3] == NGHTTP2_HEADERS) {
        bytes = memcpy(end, bytes, sizeof end);
        end[3] = NGHTTP2_DATA;
        end[4] = NGHTTP2_FLAG_END_STREAM;
    }
    return stream_append(stream, (struct slice){(const char *)bytes, size});
}

/* Returns 1 if it stopped for the backlog, and 0 when nothing is left to send. */
static int send_frames(struct h2_session *session, size_t backlog_limit)
{
    while (!session->out_of_memory && stream_backlog(session->stream) <= backlog_limit) {
        const uint8_t *bytes;
        ssize_t size = nghttp2_session_mem_send(session->nghttp2, &bytes);
        if (size == 0)
            break;
        if (size < 0 || append_frame(session->stream, bytes, (size_t)size) < 0)
            session->out_of_memory = true;
    }
    return session->out_of_memory ? -ENOMEM : stream_backlog(session->stream) > backlog_limit;
}

static int await_room(void *argument)
{
    struct h2_session *session = argument;
    int result = stream_await_room(session->stream);
    session->congested = false;
    /* After a cancel, the session may have moved to another scope to close its tunnels. */
    if (result < 0 && result != -ECANCELED)
        scope_cancel(session->scope, CANCEL_PEER_LEFT);
    else if (!session->scope->reason)
        h2_session_schedule_send(session);
    return result;
}

/* While one stream waited for room, the others would read on, and push its bytes out of the CPU's
 * cache. */
static bool makes_room_now(struct h2_session *session)
{
    if (fiber_has_used_slice())
        return false;
    stream_send_now(session->stream);
    return stream_backlog(session->stream) <= H2_BACKLOG_LIMIT;
}

static void pump(struct deferred *deferred)
{
    struct h2_session *session = CONTAINER_OF(deferred, struct h2_session, pump);
    if (session->congested || !session->scope)
        return;
    int result = send_frames(session, H2_BACKLOG_LIMIT);
    while (result > 0 && makes_room_now(session))
        result = send_frames(session, H2_BACKLOG_LIMIT);
    if (result > 0) {
        result = scope_spawn(session->scope, "congestion", await_room, session, NULL);
        session->congested = result == 0;
    }
    if (result < 0 || has_finished(session))
        scope_cancel(session->scope, CANCEL_PEER_LEFT);
}

void h2_session_schedule_send(struct h2_session *session)
{
    strand_defer(session->strand, &session->pump);
}

void h2_session_send_now(struct h2_session *session, size_t coming_size)
{
    if (!session->congested && stream_backlog(session->stream) + coming_size > H2_BACKLOG_LIMIT)
        stream_send_now(session->stream);
    pump(&session->pump);
}

/* nghttp2 ends the connection when a client opens too many streams, where RFC 9113 5.1.2 refuses
 * only the stream. So it is not told of the limit, which is added to the SETTINGS that it makes. */
static int announce_stream_limit(struct h2_session *session)
{
    static const char entry[] = {0,
                                 NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS,
                                 0,
                                 0,
                                 H2_MAX_STREAMS >> 8,
                                 (char)H2_MAX_STREAMS};
    const uint8_t *frame;
    ssize_t size = nghttp2_session_mem_send(session->nghttp2, &frame);
    char *copy = size > 0 ? stream_reserve(session->stream, (size_t)size + sizeof entry) : NULL;
    if (!copy)
        return -ENOMEM;
    memcpy(slice_put(copy, (struct slice){(const char *)frame, (size_t)size}), entry, sizeof entry);
    copy[2] += sizeof entry; /* the low byte of its length */
    stream_commit(session->stream, (size_t)size + sizeof entry);
    return 0;
}

static int send_settings(struct h2_session *session)
{
    const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, session->first_window},
        {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, HTTP_FIELD_SECTION_LIMIT},
        session->is_server ? (nghttp2_settings_entry){NGHTTP2_SETTINGS_ENABLE_CONNECT_PROTOCOL, 1}
                           : (nghttp2_settings_entry){NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
    };
    TRY(nghttp2_submit_settings(session->nghttp2, 0, settings, COUNT_OF(settings)));
    if (session->is_server)
        TRY(announce_stream_limit(session));
    return nghttp2_session_set_local_window_size(session->nghttp2, 0, 0, CONNECTION_WINDOW);
}

int h2_session_init(struct h2_session *session, const struct h2_role *role, struct stream *stream,
                    uint32_t first_window)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_callbacks_and_options);
    bool is_server = role->accept;
    *session = (struct h2_session){
        .role = role,
        .stream = stream,
        .strand = strand_current(),
        .pump.run = pump,
        .frame_left = is_server ? NGHTTP2_CLIENT_MAGIC_LEN : 0,
        .first_window = first_window,
        .is_server = is_server,
    };
    if (!options || create_nghttp2(session) < 0)
        return -ENOMEM;

    if (send_settings(session) < 0) {
        nghttp2_session_del(session->nghttp2);
        return -ENOMEM;
    }
    stream_set_write_timeout(stream, WRITE_TIMEOUT_NS);
    h2_session_schedule_send(session);
    return 0;
}

static int terminate(struct h2_session *session, uint32_t code)
{
    nghttp2_session_terminate_session(session->nghttp2, code);
    return -ERROR_MALFORMED;
}

static int begin_frame(struct h2_session *session, const uint8_t header[static FRAME_HEADER_SIZE])
{
    int32_t id = (header[5] & 0x7f) << 24 | header[6] << 16 | header[7] << 8 | header[8];
    session->frame_left =
        FRAME_HEADER_SIZE + (size_t)(header[0] << 16 | header[1] << 8 | header[2]);
    uint32_t code =
        session->role->admit ? session->role->admit(session, header[3], header[4], id) : 0;
    return code ? terminate(session, code) : 0;
}

/* A frame at a time, so that the role sees the header of each. */
static int feed(struct h2_session *session)
{
    while (!session->out_of_memory) {
        struct slice input = stream_input(session->stream);
        if (input.size < (session->frame_left ? 1 : FRAME_HEADER_SIZE))
            return 0;
        if (session->frame_left == 0)
            TRY(begin_frame(session, (const uint8_t *)input.data));

        input = slice_first(input, session->frame_left);
        ssize_t result =
            nghttp2_session_mem_recv(session->nghttp2, (const uint8_t *)input.data, input.size);
        if (result == NGHTTP2_ERR_NOMEM)
            return -ENOMEM;
        if (result < 0)
            return terminate(session, result == NGHTTP2_ERR_BAD_CLIENT_MAGIC
                                          ? NGHTTP2_PROTOCOL_ERROR
                                          : NGHTTP2_ENHANCE_YOUR_CALM);
        stream_consume(session->stream, input.size);
        session->frame_left -= input.size;
    }
    return -ENOMEM;
}

int h2_session_read(struct h2_session *session, uint64_t until_ns)
{
    if (stream_input(session->stream).size < (session->frame_left ? 1 : FRAME_HEADER_SIZE)) {
        ssize_t size = stream_fill(session->stream, until_ns);
        if (size <= 0)
            return size ? (int)size : -ERROR_CLOSED;
    }
    TRY(feed(session));
    /* At once, so that a stream which nghttp2 is about to reset is closed before its fiber runs. */
    pump(&session->pump);
    return 0;
}

void h2_session_fail(struct h2_session *session, int error)
{
    if (session->goaway_code != NGHTTP2_NO_ERROR && !session->going_away)
        error = -ERROR_MALFORMED;
    if (session->out_of_memory)
        error = -ENOMEM;
    LIST_FOR_EACH(link, &session->streams) {
        struct h2_stream *stream = CONTAINER_OF(link, struct h2_stream, link);
        if (stream->closed)
            continue;
        if (session->goaway_code != NGHTTP2_NO_ERROR)
            stream->channel.cause = nghttp2_http2_strerror(session->goaway_code);
        else if (error == -ERROR_TLS)
            stream->channel.cause = tls_failure_cause(session->stream);
        bool unsent = !session->is_server && stream->channel.bytes_written == 0;
        h2_stream_close(stream, unsent && !error_is_shortage(error) ? -ERROR_GOING_AWAY : error);
    }
}

void h2_session_destroy(struct h2_session *session)
{
    link_remove(&session->pump.link);
    /* Frames that are queued go first: nghttp2 drops them once it is told to terminate. With no
     * stream left there is no DATA among them, so they need not wait for a slow reader. */
    IGNORE(send_frames(session, SIZE_MAX));
    if (!has_finished(session))
        nghttp2_session_terminate_session(session->nghttp2, NGHTTP2_NO_ERROR);
    IGNORE(send_frames(session, SIZE_MAX));
    nghttp2_session_del(session->nghttp2);
}
