/* HTTP/3 behind channels, through nghttp3: the part that servers and clients share.
 *
 * A session is one QUIC connection. It has one fiber that takes in datagrams, whose bytes go
 * through nghttp3 into the streams and wake their fibers. A stream's fiber submits its head and
 * copies its body into a queue, from which QUIC fills packets when the session's strand ends its
 * turn. A stream's fiber belongs to that strand, or is pinned to the same worker.
 *
 * A stream lasts until its owner has released it and QUIC has closed it, since QUIC reads the queue
 * until the peer has acknowledged all of it. */
#pragma once

#include "http/h3/send_queue.h"
#include "http/multiplex/incoming.h"
#include "quic/connection.h"

#include <nghttp3/nghttp3.h>

struct h3_session;
struct h3_stream;

/* What differs between the sides. None of these can park, and all but `free` may be NULL. */
struct h3_role {
    /* The peer begins a request. NULL refuses it. */
    struct h3_stream *(*accept)(struct h3_session *session, int64_t id);
    void (*head_received)(struct h3_stream *stream);
    /* It must not call ngtcp2, which may be building a packet. */
    void (*stream_failed)(struct h3_stream *stream);
    /* The peer has sent a reset, or provoked one. */
    void (*reset)(struct h3_session *session);
    /* A request stream has closed that never had an h3_stream. */
    void (*unused_stream_closed)(struct h3_session *session);
    /* The peer allows more streams, or has sent a GOAWAY. */
    void (*limits_changed)(struct h3_session *session);
    void (*free)(struct h3_stream *stream);
};

struct h3_session {
    const struct h3_role *role;
    struct quic_connection *connection;
    ngtcp2_conn *transport;
    nghttp3_conn *nghttp3;
    struct list streams;
    size_t window_granted; /* how much of HTTP_WINDOW_ALLOWANCE is in use */
    size_t buffer_count;   /* in the send queues of all its streams */
    uint64_t progress_ns;  /* when any stream last sent something */
    int error;             /* once it is set, nghttp3 may only be freed */
    bool is_server;
    bool going_away; /* the server has sent a GOAWAY */

    /* What nghttp3 last offered. It fills many packets, and nghttp3 hears of them all at once. */
    struct quic_output offer;
    size_t offer_size, offer_written;
};

struct h3_stream {
    struct http_channel channel;
    struct h3_session *session;
    struct link link;
    int64_t id;
    bool closed;   /* by QUIC */
    bool released; /* by its owner, whose arena may be gone */
    bool has_priority;
    struct http_incoming in; /* its `error` is the whole stream's */

    struct {
        struct condition changed;
        struct send_queue queue;
        size_t framed; /* what nghttp3 has taken from the queue, and QUIC has not sent yet */
        uint64_t timeout_ns, progress_ns;
        bool has_trailers;
        bool sent;    /* the whole message has been sent once */
        bool stopped; /* the peer wants no more of it */
    } out;
};

/* session.c. Init is for the connection's strand, after the handshake. */
MUST_CHECK int h3_session_init(struct h3_session *session, const struct h3_role *role,
                               struct quic_connection *connection);

/* Fails every stream that is not complete. Only the first call counts. */
void h3_session_fail(struct h3_session *session, int error, const char *cause);

/* When every stream has been released. The caller then calls quic_close. */
void h3_session_destroy(struct h3_session *session);

/* The name that RFC 9114 gives to an error code. */
const char *h3_code_name(uint64_t code);

/* receive.c and send.c: nghttp3's callbacks. */
void h3_set_receive_callbacks(nghttp3_callbacks *callbacks);
void h3_set_send_callbacks(nghttp3_callbacks *callbacks);

/* stream.c. QUIC has opened the stream already. */
void h3_stream_init(struct h3_stream *stream, struct h3_session *session, int64_t id,
                    struct arena *arena);

/* Tells the stream's owner, unless the exchange is complete. Calls neither library. */
void h3_stream_fail(struct h3_stream *stream, int error, const char *cause);

/* The owner's last call. Resets with that code each direction that has not ended. */
void h3_stream_release(struct h3_stream *stream, uint64_t code);

/* QUIC needs the stream no more. */
void h3_stream_close(struct h3_stream *stream);

/* send.c */
int h3_write_head(struct http_channel *channel, const struct http_head *head);
int h3_write_body(struct http_channel *channel, struct slice piece);
int h3_write_end(struct http_channel *channel, const struct http_fields *trailers);
int h3_drain(struct http_channel *channel);

static inline struct h3_stream *h3_stream_of(struct http_channel *channel)
{
    return CONTAINER_OF(channel, struct h3_stream, channel);
}

/* Whether there is a stream, and somebody who will read what arrives on it. */
static inline bool h3_stream_is_live(const struct h3_stream *stream)
{
    return stream && !stream->released && !stream->in.error;
}
