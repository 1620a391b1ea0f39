#include "http/h2/server.h"

#include "http/extended_connect.h"
#include "http/h2/h2.h"
#include "http/h2/history.h"
#include "http/multiplex/reset_limit.h"

#include <stdlib.h>

/* A stream counts until its fiber has ended, which may be after the client has reset it. */
enum { STREAM_LIMIT = 4 * H2_MAX_STREAMS, ARENA_STORAGE = 3000 };

/* Frames that wait for a client which is not reading. Each refusal adds one, and holds a stream. */
enum { QUEUED_FRAME_LIMIT = 4096 };

#define HIBERNATE_AFTER_NS (500 * MILLISECOND)
#define DRAIN_CHECK_NS (20 * MILLISECOND)
#define TUNNEL_CHECK_NS (2 * SECOND)
#define TUNNEL_CLOSING_NS SECOND
#define UPLOAD_GRACE_NS (500 * MILLISECOND)

struct h2_server {
    struct h2_session session;
    struct h2_server_options options;
    unsigned open_count, stream_count, fiber_count;
    unsigned tunnel_count; /* of the open streams */
    uint64_t idle_since_ns;
    uint64_t head_began_ns; /* NEVER unless a header block is unfinished */
    bool reset_limit_hit;   /* it has told the client that there are too many resets */
    bool is_cancelled;      /* it runs on only to close its tunnels */
    enum { SERVING, FIRST_GOAWAY_SENT, FINAL_GOAWAY_SENT } shutdown;
    struct h2_history history;
    struct http_reset_limit resets; /* nghttp2 would not count those that a client provokes */
};

struct served_stream {
    struct h2_stream stream;
    struct scope *scope; /* its fiber's, once the head is whole */
    bool is_tunnel;      /* its request is an extended CONNECT */
    struct arena arena;
    _Alignas(ARENA_ALIGNMENT) char storage[ARENA_STORAGE];
};

static struct h2_server *server_of(struct h2_session *session)
{
    return CONTAINER_OF(session, struct h2_server, session);
}

static struct served_stream *served(struct h2_stream *stream)
{
    return CONTAINER_OF(stream, struct served_stream, stream);
}

enum h2_preface h2_preface_in(struct slice input)
{
    struct slice preface = SLICE(NGHTTP2_CLIENT_MAGIC);
    /* Its first line is enough: no HTTP/1 request starts with that. */
    if (slice_starts_with(input, SLICE("PRI * HTTP/2.0\r\n")))
        return H2_PREFACE_PRESENT;
    return slice_starts_with(preface, input) ? H2_PREFACE_PARTIAL : H2_PREFACE_ABSENT;
}

static uint32_t admit(struct h2_session *session, uint8_t type, uint8_t flags, int32_t id)
{
    if (session->congested &&
        nghttp2_session_get_outbound_queue_size(session->nghttp2) > QUEUED_FRAME_LIMIT)
        return NGHTTP2_ENHANCE_YOUR_CALM;
    return h2_history_admit(&server_of(session)->history, type, flags, id);
}

static struct h2_stream *accept_stream(struct h2_session *session, int32_t id)
{
    struct h2_server *server = server_of(session);
    bool has_room = server->open_count < H2_MAX_STREAMS && server->stream_count < STREAM_LIMIT;
    struct served_stream *new = has_room && !server->is_cancelled ? malloc(sizeof *new) : NULL;
    if (!new)
        return NULL;
    new->scope = NULL;
    new->is_tunnel = false;
    new->arena = (struct arena){.next = new->storage, .room = sizeof new->storage};
    h2_stream_init(&new->stream, session, &new->arena);
    new->stream.id = id;
    server->open_count++;
    server->stream_count++;
    server->head_began_ns = fiber_now();
    return &new->stream;
}

static void count_as_closed(struct h2_stream *stream)
{
    struct h2_server *server = server_of(stream->session);
    server->open_count--;
    server->tunnel_count -= served(stream)->is_tunnel;
}

static void release(struct h2_stream *stream, uint32_t code)
{
    if (!stream->closed)
        count_as_closed(stream);
    server_of(stream->session)->stream_count--;
    h2_stream_destroy(stream, code);
    arena_release(&served(stream)->arena);
    free(served(stream));
}

/* After an early response, the rest of a short request is usually on its way. Waiting for it lets
 * the stream end without a reset, or with the right error if the request is malformed. */
static void await_request_end(struct h2_stream *stream)
{
    uint64_t until_ns = fiber_after(UPLOAD_GRACE_NS);
    while (!stream->closed && buffer_size(stream->in.waiting) < HTTP_STREAM_WINDOW / 4 &&
           condition_wait(&stream->in.changed, "request end", until_ns) == 0) {
    }
}

static void serve_request(struct h2_stream *stream, const struct h2_server_options *options)
{
    struct http_channel *channel = &stream->channel;
    struct extended_connect connect;
    if (UNLIKELY(served(stream)->is_tunnel)) {
        extended_connect_init(&connect, channel);
        channel = &connect.channel;
    }
    options->serve(channel, options->context);
}

/* After a whole response, the reset only tells the client to stop its upload. For a tunnel, CANCEL
 * stands for a reset in TCP (RFC 8441, section 5). */
static uint32_t reset_code(struct h2_stream *stream)
{
    if (stream->out.sent)
        return NGHTTP2_NO_ERROR;
    return served(stream)->is_tunnel ? NGHTTP2_CANCEL : NGHTTP2_INTERNAL_ERROR;
}

static int serve_stream(void *argument)
{
    struct h2_stream *stream = argument;
    struct h2_server *server = server_of(stream->session);
    if (!stream->closed)
        serve_request(stream, &server->options);
    IGNORE(h2_drain(&stream->channel));

    if (stream->out.sent) {
        http_reset_limit_credit(&server->resets);
        await_request_end(stream);
    }
    server->fiber_count--;
    server->idle_since_ns = fiber_now();
    release(stream, reset_code(stream));
    return 0;
}

static void head_received(struct h2_stream *stream)
{
    struct h2_server *server = server_of(stream->session);
    server->head_began_ns = NEVER;
    served(stream)->is_tunnel = stream->in.last->head.protocols.size > 0;
    server->tunnel_count += served(stream)->is_tunnel;
    if (scope_spawn(server->session.scope, "stream", serve_stream, stream,
                    &served(stream)->scope) == 0)
        server->fiber_count++;
    else
        release(stream, NGHTTP2_REFUSED_STREAM);
}

static void stream_closed(struct h2_stream *stream)
{
    count_as_closed(stream);
    if (!served(stream)->scope) {
        server_of(stream->session)->head_began_ns = NEVER;
        release(stream, NGHTTP2_NO_ERROR);
    } else if (stream->in.error) {
        scope_cancel(served(stream)->scope, CANCEL_PEER_LEFT);
    }
}

/* Streams that are open may finish; no new one starts. */
static void charge_reset(struct h2_session *session)
{
    struct h2_server *server = server_of(session);
    if (http_reset_limit_charge(&server->resets, fiber_now()) || server->reset_limit_hit)
        return;
    server->reset_limit_hit = true;
    nghttp2_submit_goaway(session->nghttp2, 0,
                          nghttp2_session_get_last_proc_stream_id(session->nghttp2),
                          NGHTTP2_ENHANCE_YOUR_CALM, NULL, 0);
}

static const struct h2_role role = {
    .admit = admit,
    .accept = accept_stream,
    .head_received = head_received,
    .reset = charge_reset,
    .stream_closed = stream_closed,
};

struct h2_server *h2_server_create(struct stream *stream, const struct h2_server_options *options)
{
    struct h2_server *server = malloc(sizeof *server);
    if (!server)
        return NULL;
    *server = (struct h2_server){
        .options = *options, .idle_since_ns = fiber_now(), .head_began_ns = NEVER};
    if (h2_session_init(&server->session, &role, stream, HTTP_STREAM_WINDOW) == 0)
        return server;
    free(server);
    return NULL;
}

static uint64_t timeout_at_ns(const struct h2_server *server)
{
    uint64_t head_ns = clock_after(server->head_began_ns, server->options.head_ns);
    uint64_t idle_ns = server->fiber_count > 0
                           ? NEVER
                           : clock_after(server->idle_since_ns, server->options.idle_ns);
    return MIN(head_ns, idle_ns);
}

static bool is_idle(const struct h2_server *server)
{
    return server->fiber_count == 0 && !server->session.congested &&
           !nghttp2_session_want_write(server->session.nghttp2);
}

/* The first GOAWAY refuses nothing, so that a request that is already on its way is not lost. The
 * second names the last stream (RFC 9113, section 6.8). Returns whether both are sent and every
 * stream has ended. */
static bool advance_shutdown(struct h2_server *server)
{
    nghttp2_session *nghttp2 = server->session.nghttp2;
    if (server->shutdown == FINAL_GOAWAY_SENT)
        return is_idle(server);
    if (server->shutdown == SERVING)
        nghttp2_submit_shutdown_notice(nghttp2);
    else if (fiber_now() >= *server->options.closing_ns)
        nghttp2_submit_goaway(nghttp2, 0, nghttp2_session_get_last_proc_stream_id(nghttp2),
                              NGHTTP2_NO_ERROR, NULL, 0);
    else
        return false;
    server->shutdown++;
    h2_session_schedule_send(&server->session);
    return false;
}

/* Tunnels may be silent for hours, on very many connections. */
static uint64_t check_interval_ns(const struct h2_server *server, bool closes)
{
    bool has_only_tunnels = server->tunnel_count > 0 && server->tunnel_count == server->fiber_count;
    if (has_only_tunnels && (!closes || server->shutdown == FINAL_GOAWAY_SENT))
        return TUNNEL_CHECK_NS;
    return closes ? DRAIN_CHECK_NS : HIBERNATE_AFTER_NS;
}

/* Wakes at intervals to see whether the last stream has ended. Returns 0 when the connection has
 * hibernated. */
static int read_frames(struct h2_server *server)
{
    for (;;) {
        bool closes = *server->options.closing_ns != NEVER;
        if (UNLIKELY(closes) && advance_shutdown(server))
            return -ERROR_GOING_AWAY;
        uint64_t until_ns =
            MIN(timeout_at_ns(server), fiber_after(check_interval_ns(server, closes)));
        int result = h2_session_read(&server->session, until_ns);
        if (result < 0 && result != -ETIME)
            return result;
        if (timeout_at_ns(server) <= fiber_now())
            return -ETIME;
        if (result == -ETIME && is_idle(server) && *server->options.closing_ns == NEVER &&
            stream_hibernate(server->session.stream, timeout_at_ns(server)))
            return 0;
    }
}

/* At the end of a drain, each WebSocket sends a Close frame and waits for the answer. The
 * connection has to carry those, though it is cancelled. */
static void let_tunnels_close(struct h2_server *server)
{
    struct h2_session *session = &server->session;
    struct scope *cancelled = session->scope;
    SHIELD(shield);
    SCOPE(closing, SCOPE_SUPERVISE, fiber_after(TUNNEL_CLOSING_NS));
    server->is_cancelled = true;
    session->scope = &closing;
    h2_session_schedule_send(session);
    int result = 0;
    while (server->tunnel_count > 0 && (result == 0 || result == -ETIME))
        result = h2_session_read(session, fiber_after(DRAIN_CHECK_NS));
    session->scope = cancelled;
}

static int supervise_streams(struct h2_server *server)
{
    SCOPE(streams, SCOPE_SUPERVISE, NEVER);
    server->session.scope = &streams;
    int result = read_frames(server);
    if (result < 0) {
        if (streams.reason == CANCEL_SHUTDOWN && server->tunnel_count > 0)
            let_tunnels_close(server);
        scope_cancel(&streams, CANCEL_PEER_LEFT);
        h2_session_fail(&server->session, result);
        IGNORE(scope_join(&streams));
    }
    server->session.scope = NULL;
    return result;
}

bool h2_server_run(struct h2_server *server)
{
    return supervise_streams(server) == 0;
}

void h2_server_destroy(struct h2_server *server)
{
    h2_session_fail(&server->session, -ERROR_CLOSED);
    h2_session_destroy(&server->session);
    free(server);
}
