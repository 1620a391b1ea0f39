/* HTTP/1.0 and 1.1 behind a channel. A struct h1 lasts for one request and its response, and holds
 * nothing that needs freeing, so it can live on the stack of the fiber that serves the request. */
#pragma once

#include "http/channel.h"
#include "http/h1/chunks.h"
#include "net/stream.h"

#include <llhttp.h>

enum h1_role { H1_SERVER, H1_CLIENT };

enum h1_framing { H1_NO_BODY, H1_LENGTH, H1_CHUNKED, H1_TRAILERS, H1_UNTIL_CLOSE, H1_TUNNEL };

enum h1_stage { H1_AT_METHOD, H1_AT_TARGET, H1_IN_LLHTTP };

struct h1 {
    struct http_channel channel;
    struct stream *stream;
    enum h1_role role;
    enum http_version peer_version;
    bool answers_head;    /* the request's method is HEAD */
    bool awaits_continue; /* the client holds its body back */
    bool asked_trailers;
    bool closes;          /* one side has said that this exchange is the last */
    struct slice offered; /* the protocols that a client has asked to switch to */

    struct {
        enum h1_framing framing;
        uint64_t remaining;
        enum h1_stage stage;
        llhttp_t parser;
        int error;
        /* Of the head or trailers being parsed, which stay in the stream's input until whole. */
        struct http_head *head;
        struct http_fields *fields;
        struct http_field field;
        const char *base;
        size_t parsed;
        struct h1_chunks chunks;
        size_t overhead_size; /* chunk framing that was read since the last data */
    } in;

    struct {
        enum h1_framing framing;
        uint64_t remaining;
    } out;
};

void h1_init(struct h1 *h1, enum h1_role role, struct stream *stream, struct arena *arena);

/* After a head could not be read: whether any of it had come. */
static inline bool h1_has_begun(const struct h1 *h1)
{
    return h1->in.parsed > 0 || h1->in.error;
}

/* Whether both messages are whole, and the connection may carry another exchange. A server first
 * skips what has arrived of a request body that nobody read. Does not park. */
MUST_CHECK bool h1_finish(struct h1 *h1);

/* How a server should close its stream when h1_finish has returned false. */
enum stream_ending h1_ending(const struct h1 *h1);

/* The rest is shared by the codec's files. */
int h1_read_head(struct http_channel *channel, struct http_head *head, uint64_t until_ns);
ssize_t h1_read_body(struct http_channel *channel, struct slice *piece, uint64_t until_ns);
int h1_write_head(struct http_channel *channel, const struct http_head *head);
int h1_write_body(struct http_channel *channel, struct slice piece);
int h1_write_end(struct http_channel *channel, const struct http_fields *trailers);
int h1_drain(struct http_channel *channel);
void h1_set_write_timeout(struct http_channel *channel, uint64_t timeout_ns);

/* Reads as much of the method and target as `input` holds. For a server whose stage is not yet
 * H1_IN_LLHTTP. */
MUST_CHECK int h1_take_method_and_target(struct h1 *h1, struct slice *input);

/* Applies the rules that llhttp leaves to its caller to a head that it has parsed. */
MUST_CHECK int h1_interpret(struct h1 *h1, struct http_head *head);

/* What is written before and after a chunk's data. Neither parks. */
MUST_CHECK int h1_begin_chunk(struct h1 *h1, uint64_t size);
MUST_CHECK int h1_end_chunk(struct h1 *h1);

/* Once a 101 is read or written. */
void h1_become_tunnel(struct h1 *h1);

static inline struct h1 *h1_of(struct http_channel *channel)
{
    return CONTAINER_OF(channel, struct h1, channel);
}

static inline int h1_fail(struct h1 *h1, int error, const char *cause)
{
    h1->channel.cause = cause;
    h1->closes = true;
    return h1->in.error = error;
}
