#include "http/h3/server.h"

#include "base/queue.h"
#include "http/h3/h3.h"
#include "http/multiplex/reset_limit.h"
#include "sched/scope.h"

#include <stdlib.h>

enum { ARENA_STORAGE = 3000, PROBES_AWAITED = 16 };

#define HIBERNATE_AFTER_NS (500 * MILLISECOND)
#define END_GRACE_NS (100 * MILLISECOND)

struct h3_server {
    struct h3_session session;
    struct h3_server_options options;
    struct scope *scope;
    struct queue unfinished; /* streams whose head has begun, the oldest first */
    unsigned fiber_count;
    unsigned replaced_count;  /* of the streams that still exist */
    uint64_t allowed_streams; /* since the connection began */
    uint64_t idle_since_ns;
    struct http_reset_limit resets;
    bool reset_limit_hit;
    enum { SERVING, FIRST_GOAWAY_SENT, FINAL_GOAWAY_SENT } shutdown;
};

struct served_stream {
    struct h3_stream stream;
    struct scope *scope; /* its fiber's, once the head is whole */
    struct queue_link link;
    uint64_t began_ns;
    bool is_replaced; /* the client may open another in its place */
    struct arena arena;
    _Alignas(ARENA_ALIGNMENT) char storage[ARENA_STORAGE];
};

static struct h3_server *server_of(struct h3_session *session)
{
    return CONTAINER_OF(session, struct h3_server, session);
}

static struct served_stream *served(struct h3_stream *stream)
{
    return CONTAINER_OF(stream, struct served_stream, stream);
}

static void allow_another_stream(struct h3_session *session)
{
    struct h3_server *server = server_of(session);
    if (session->error || server->shutdown == FINAL_GOAWAY_SENT)
        return;
    ngtcp2_conn_extend_max_streams_bidi(session->transport, 1);
    nghttp3_conn_set_max_client_streams_bidi(session->nghttp3, ++server->allowed_streams);
    quic_send_soon(session->connection);
}

/* The MAX_STREAMS then shares a packet with the response. Otherwise it would need one of its own
 * once the response is acknowledged, and a client at the limit would wait for that round trip. */
static void replace_early(struct h3_stream *stream)
{
    struct h3_server *server = server_of(stream->session);
    if (!stream->in.ended || !stream->channel.write_ended ||
        server->replaced_count == QUIC_STREAM_LIMIT)
        return;
    served(stream)->is_replaced = true;
    server->replaced_count++;
    allow_another_stream(stream->session);
}

static struct h3_stream *accept_stream(struct h3_session *session, int64_t id)
{
    struct served_stream *new = malloc(sizeof *new);
    if (!new)
        return NULL;
    new->scope = NULL;
    new->began_ns = fiber_now();
    new->is_replaced = false;
    new->arena = (struct arena){.next = new->storage, .room = sizeof new->storage};
    h3_stream_init(&new->stream, session, id, &new->arena);
    queue_append(&server_of(session)->unfinished, &new->link);
    return &new->stream;
}

static void free_stream(struct h3_stream *stream)
{
    if (served(stream)->is_replaced)
        server_of(stream->session)->replaced_count--;
    else
        allow_another_stream(stream->session);
    free(served(stream));
}

static void release(struct h3_stream *stream, uint64_t code)
{
    arena_release(&served(stream)->arena);
    h3_stream_release(stream, code);
}

/* Some clients end a GET in a packet after its head. Until then it seems to have a body, which an
 * upstream would be sent as chunks, and might refuse. */
static void await_end_of_get(struct http_incoming *in)
{
    const struct http_head *head = &in->first->head;
    if (!in->ended && !in->error && !in->waiting && !head->has_length &&
        (slice_equals(head->method, SLICE("GET")) || slice_equals(head->method, SLICE("HEAD"))))
        IGNORE(condition_wait(&in->changed, "request end", fiber_after(END_GRACE_NS)));
}

static int serve_stream(void *argument)
{
    struct h3_stream *stream = argument;
    struct h3_server *server = server_of(stream->session);
    await_end_of_get(&stream->in);
    if (!stream->in.error)
        server->options.serve(&stream->channel, server->options.context);
    replace_early(stream);
    IGNORE(h3_drain(&stream->channel));

    if (stream->out.sent)
        http_reset_limit_credit(&server->resets);
    server->fiber_count--;
    server->idle_since_ns = fiber_now();
    /* After a whole response, the code only tells the client to stop its upload. */
    release(stream, stream->out.sent ? NGHTTP3_H3_NO_ERROR : NGHTTP3_H3_INTERNAL_ERROR);
    if (server->shutdown == FINAL_GOAWAY_SENT)
        quic_interrupt(server->session.connection);
    return 0;
}

static void head_received(struct h3_stream *stream)
{
    struct h3_server *server = server_of(stream->session);
    queue_remove(&served(stream)->link);
    if (scope_spawn(server->scope, "stream", serve_stream, stream, &served(stream)->scope) == 0)
        server->fiber_count++;
    else
        release(stream, NGHTTP3_H3_REQUEST_REJECTED);
}

/* A stream that has no fiber has written nothing, so it cannot fail while a packet is built. */
static void stream_failed(struct h3_stream *stream)
{
    if (served(stream)->scope) {
        scope_cancel(served(stream)->scope, CANCEL_PEER_LEFT);
    } else {
        queue_remove(&served(stream)->link);
        release(stream, NGHTTP3_H3_REQUEST_INCOMPLETE);
    }
}

static void charge_reset(struct h3_session *session)
{
    struct h3_server *server = server_of(session);
    server->reset_limit_hit |= !http_reset_limit_charge(&server->resets, fiber_now());
}

static const struct h3_role role = {
    .accept = accept_stream,
    .head_received = head_received,
    .stream_failed = stream_failed,
    .reset = charge_reset,
    .unused_stream_closed = allow_another_stream,
    .free = free_stream,
};

struct h3_server *h3_server_create(struct quic_connection *connection,
                                   const struct h3_server_options *options)
{
    struct h3_server *server = malloc(sizeof *server);
    if (!server)
        return NULL;
    *server = (struct h3_server){
        .options = *options, .allowed_streams = QUIC_STREAM_LIMIT, .idle_since_ns = fiber_now()};
    queue_init(&server->unfinished);
    if (h3_session_init(&server->session, &role, connection) < 0) {
        free(server);
        return NULL;
    }
    nghttp3_conn_set_max_client_streams_bidi(server->session.nghttp3, QUIC_STREAM_LIMIT);
    return server;
}

/* Resets the streams whose heads are late. Returns when the next one will be. */
static uint64_t expire_heads(struct h3_server *server)
{
    for (struct queue_link *link; (link = queue_first(&server->unfinished));) {
        struct served_stream *oldest = CONTAINER_OF(link, struct served_stream, link);
        uint64_t due_ns = clock_after(oldest->began_ns, server->options.head_ns);
        if (due_ns > fiber_now())
            return due_ns;
        h3_stream_fail(&oldest->stream, -ETIME, NULL);
    }
    return NEVER;
}

/* Streams that are open may finish; no new one starts. */
static void send_final_goaway(struct h3_server *server)
{
    server->shutdown = FINAL_GOAWAY_SENT;
    nghttp3_conn_shutdown(server->session.nghttp3);
    quic_send_now(server->session.connection);
}

/* The first GOAWAY refuses nothing, so that a request that is already on its way is not lost. The
 * second names the first stream that is refused (RFC 9114 5.2). Returns when the next is due. */
static uint64_t advance_shutdown(struct h3_server *server)
{
    uint64_t closing_ns = server->reset_limit_hit ? 0 : *server->options.closing_ns;
    if (LIKELY(closing_ns == NEVER) || server->shutdown == FINAL_GOAWAY_SENT)
        return NEVER;
    if (closing_ns <= fiber_now()) {
        send_final_goaway(server);
        return NEVER;
    }
    if (server->shutdown == SERVING) {
        server->shutdown = FIRST_GOAWAY_SENT;
        nghttp3_conn_submit_shutdown_notice(server->session.nghttp3);
        quic_send_soon(server->session.connection);
    }
    return closing_ns;
}

/* No kernel sends a lost packet again after the close. So a connection that drains waits until its
 * responses are acknowledged, but not long for a client that has gone. */
static uint64_t closes_at_ns(const struct h3_server *server)
{
    if (server->fiber_count > 0)
        return NEVER;
    if (LIKELY(server->shutdown != FINAL_GOAWAY_SENT))
        return clock_after(server->idle_since_ns, server->options.idle_ns);
    if (list_is_empty(&server->session.streams))
        return 0;
    return server->idle_since_ns + SECOND +
           PROBES_AWAITED * ngtcp2_conn_get_pto(server->session.transport);
}

/* Returns 0 when the connection has hibernated. */
static int read_datagrams(struct h3_server *server)
{
    struct quic_connection *connection = server->session.connection;
    for (bool is_quiet = false;;) {
        TRY(server->session.error);
        uint64_t head_ns = expire_heads(server), goaway_ns = advance_shutdown(server);
        uint64_t close_ns = closes_at_ns(server), until_ns = MIN(head_ns, goaway_ns);
        if (close_ns <= fiber_now())
            return -ERROR_GOING_AWAY;
        if (is_quiet) {
            quic_keep_alive(connection, server->fiber_count > 0);
            if (server->fiber_count == 0 && server->shutdown == SERVING && until_ns == NEVER &&
                quic_hibernate(connection, close_ns))
                return 0;
        }
        until_ns = MIN(until_ns, close_ns);
        int result = quic_read(connection, MIN(until_ns, fiber_after(HIBERNATE_AFTER_NS)));
        is_quiet = result == -ETIME;
        if (!is_quiet)
            TRY(result);
    }
}

/* For a connection that this side ends: the client learns which requests it may send again. */
static void take_leave(struct h3_server *server)
{
    if (!server->session.error && quic_failure(server->session.connection) == 0 &&
        server->shutdown != FINAL_GOAWAY_SENT)
        send_final_goaway(server);
}

bool h3_server_run(struct h3_server *server)
{
    SCOPE(streams, SCOPE_SUPERVISE, NEVER);
    server->scope = &streams;
    int result = read_datagrams(server);
    if (result < 0) {
        scope_cancel(&streams, CANCEL_PEER_LEFT);
        take_leave(server);
        h3_session_fail(&server->session, result, quic_failure_cause(server->session.connection));
        IGNORE(scope_join(&streams));
    }
    server->scope = NULL;
    return result == 0;
}

void h3_server_destroy(struct h3_server *server)
{
    take_leave(server);
    if (server->reset_limit_hit)
        quic_set_close_code(server->session.connection, NGHTTP3_H3_EXCESSIVE_LOAD);
    h3_session_fail(&server->session, -ERROR_CLOSED, NULL);
    h3_session_destroy(&server->session);
    free(server);
}
