/* The message that arrives on a stream of HTTP/2 or HTTP/3. The codec puts in the fields and bytes
 * that its library has parsed, and the channel's reader takes them out. Weft's limits on heads, and
 * the checks that the libraries leave out, are here. */
#pragma once

#include "http/channel.h"
#include "sched/buffer.h"
#include "sched/fiber.h"

/* The flow-control window: how much a stream may receive ahead of its reader. It doubles while the
 * reader keeps up, to at most HTTP_LARGEST_WINDOW. The growth of all the streams of a connection is
 * limited to HTTP_WINDOW_ALLOWANCE. */
enum {
    HTTP_STREAM_WINDOW = 256 << 10,
    HTTP_LARGEST_WINDOW = 2 << 20,
    HTTP_WINDOW_ALLOWANCE = 8 << 20,
};

/* For a peer's settings, which count 32 bytes for each field on top of its text. */
enum { HTTP_FIELD_SECTION_LIMIT = HTTP_HEAD_LIMIT + 32 * HTTP_FIELD_LIMIT };

struct http_incoming_head {
    struct http_incoming_head *next;
    struct http_head head;
    bool whole;
    int error;
};

/* The codec sets `channel`, `is_request` and `window`, and zeroes the rest. */
struct http_incoming {
    struct http_channel *channel;
    struct condition changed;
    struct http_incoming_head *first, *last; /* that were not read; `last` may be unfinished */
    size_t section_size;
    unsigned heads;
    int error; /* why the stream closed early, or 0 */
    bool is_request, in_body, ended;
    bool is_head_request; /* once its head has been read */
    struct buffer *reading, *waiting;
    size_t unacknowledged; /* the piece that the reader has */
    size_t window;
    uint64_t consumed, widened_at; /* bytes of the body */
};

/* A section is a head or the trailers. After a failure of these two the codec resets the stream,
 * and after -EMSGSIZE, which is a section far past the limit, it closes the connection. */
MUST_CHECK int http_incoming_begin_section(struct http_incoming *in, enum http_version version);
MUST_CHECK int http_incoming_add_field(struct http_incoming *in, struct slice name,
                                       struct slice value, bool is_secret);

/* Returns whether the section was a head. */
bool http_incoming_end_section(struct http_incoming *in);

/* Returns 0 or -ENOMEM. */
MUST_CHECK int http_incoming_add_bytes(struct http_incoming *in, struct slice bytes);

/* As http_read_head and http_read_body. */
MUST_CHECK int http_incoming_read_head(struct http_incoming *in, struct http_head *head,
                                       uint64_t until_ns);
MUST_CHECK ssize_t http_incoming_read_body(struct http_incoming *in, struct slice *piece,
                                           uint64_t until_ns);

/* For a reader that has come back for more. Returns the size of its last piece, by which the codec
 * reopens the window, or 0 if the peer has no more to send. */
size_t http_incoming_acknowledge(struct http_incoming *in);

/* Returns by how much the window has grown, which is usually 0. `granted` is the connection's count
 * of such growth. */
size_t http_incoming_widen(struct http_incoming *in, size_t *granted);

void http_incoming_release(struct http_incoming *in);
