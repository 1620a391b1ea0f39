/* HTTP/2 behind channels, through nghttp2: the part that servers and clients share.
 *
 * A session is one connection. It has one fiber that reads from the socket and feeds nghttp2, whose
 * callbacks fill the streams and wake their fibers. A stream's fiber submits its own frames. All
 * frames that are waiting are sent together when the session's strand ends its turn. A stream's
 * fiber belongs to that strand, or is pinned to the same worker. */
#pragma once

#include "http/multiplex/incoming.h"
#include "net/stream.h"

#include <nghttp2/nghttp2.h>

enum {
    H2_MAX_STREAMS = 128,
    H2_NARROW_WINDOW = 32 << 10, /* the proxy's first window for a nearby server */
};

struct h2_session;
struct h2_stream;

/* What differs between the sides. None of these can park, and all may be NULL. */
struct h2_role {
    /* Sees each frame's header before nghttp2 does. Returns 0, or the code of a connection
     * error. */
    uint32_t (*admit)(struct h2_session *session, uint8_t type, uint8_t flags, int32_t id);
    /* The peer opens a stream. NULL refuses it. */
    struct h2_stream *(*accept)(struct h2_session *session, int32_t id);
    void (*head_received)(struct h2_stream *stream);
    /* The peer has sent a reset, or provoked one. */
    void (*reset)(struct h2_session *session);
    void (*stream_closed)(struct h2_stream *stream);
    void (*settings_received)(struct h2_session *session);
};

struct h2_session {
    const struct h2_role *role;
    nghttp2_session *nghttp2;
    struct stream *stream;
    struct strand *strand;
    struct scope *scope; /* the reader's; it is cancelled when nghttp2 has finished */
    struct deferred pump;
    struct list streams;
    size_t frame_left;     /* of the frame that is being fed */
    uint32_t first_window; /* of each stream */
    size_t window_granted; /* how much of HTTP_WINDOW_ALLOWANCE is in use */
    uint32_t goaway_code;  /* that either side has sent */
    bool is_server;
    bool going_away;    /* the peer has sent a GOAWAY */
    bool congested;     /* a fiber is waiting for the socket to take more */
    bool out_of_memory; /* nghttp2 may then neither read nor write again */
};

struct h2_stream {
    struct http_channel channel;
    struct h2_session *session;
    struct link link;
    int32_t id; /* 0 until a client has written its head */
    bool closed;
    struct http_incoming in; /* its `error` is the whole stream's */

    struct {
        struct condition changed;
        struct buffer *copied;
        struct slice lent; /* not copied: its writer is parked until it is sent */
        struct http_fields trailers;
        uint64_t timeout_ns, last_sent_ns;
        bool owes_end; /* the writer has ended the message, and nghttp2 is yet to be told */
        bool sent;     /* the whole message has been sent */
    } out;
};

/* With one more frame, this fills a large buffer and two of the kernel's largest packets. */
enum { H2_BACKLOG_LIMIT = 110 << 10 };

/* session.c. Init is for the strand that will read, and sends the first SETTINGS. */
MUST_CHECK int h2_session_init(struct h2_session *session, const struct h2_role *role,
                               struct stream *stream, uint32_t first_window);

/* Parks for input, and feeds it. Returns 0, a wait's code, or why the connection is over. */
MUST_CHECK int h2_session_read(struct h2_session *session, uint64_t until_ns);

/* Sends what was submitted, when the session's strand next ends a turn. */
void h2_session_schedule_send(struct h2_session *session);

/* Makes room for that many bytes if the kernel takes the backlog, and writes frames at once. */
void h2_session_send_now(struct h2_session *session, size_t coming_size);

/* Closes every stream with that error. */
void h2_session_fail(struct h2_session *session, int error);

/* When no stream is left: writes a GOAWAY unless one was, and frees nghttp2's state. */
void h2_session_destroy(struct h2_session *session);

/* receive.c and send.c: nghttp2's callbacks. */
void h2_set_receive_callbacks(nghttp2_session_callbacks *callbacks);
void h2_set_send_callbacks(nghttp2_session_callbacks *callbacks);

/* stream.c */
void h2_stream_init(struct h2_stream *stream, struct h2_session *session, struct arena *arena);
void h2_stream_close(struct h2_stream *stream, int error);

/* Resets the stream with that code unless it has closed, and lets go of all that it holds. */
void h2_stream_destroy(struct h2_stream *stream, uint32_t code);

/* send.c */
int h2_write_head(struct http_channel *channel, const struct http_head *head);
int h2_write_body(struct http_channel *channel, struct slice piece);
int h2_write_last(struct http_channel *channel, struct slice piece);
int h2_write_end(struct http_channel *channel, const struct http_fields *trailers);
int h2_drain(struct http_channel *channel);

static inline struct h2_stream *h2_stream_of(struct http_channel *channel)
{
    return CONTAINER_OF(channel, struct h2_stream, channel);
}
