/* The client's side of FastCGI behind a channel: a request goes out as CGI variables (RFC 3875) and
 * standard input, and the standard output is read as a response. A struct fastcgi lasts for one
 * request, which has its connection to itself, and holds nothing that needs freeing. */
#pragma once

#include "http/channel.h"
#include "net/stream.h"

enum { FASTCGI_STDERR_LIMIT = 2 << 10 };

enum fastcgi_record_type {
    FASTCGI_BEGIN_REQUEST = 1,
    FASTCGI_END_REQUEST = 3,
    FASTCGI_PARAMS,
    FASTCGI_STDIN,
    FASTCGI_STDOUT,
    FASTCGI_STDERR,
};

enum {
    FASTCGI_VERSION = 1,
    FASTCGI_REQUEST_ID = 1,
    FASTCGI_HEADER_SIZE = 8,
    FASTCGI_CONTENT_LIMIT = 65535,
};

enum fastcgi_reuse { FASTCGI_CLOSE_CONNECTION, FASTCGI_KEEP_CONNECTION };

struct fastcgi {
    struct http_channel channel;
    struct stream *stream;
    enum fastcgi_reuse reuse;
    struct slice path;  /* of the request */
    bool answers_head;  /* the request's method is HEAD */
    bool owes_continue; /* the request expects a 100, which no script can send */
    bool has_begun;     /* some of the answer has come */

    /* The start of what the server has written to its standard error, without NULs. */
    struct {
        char *data;
        size_t size;
        bool is_cut;
    } errors;

    struct {
        enum fastcgi_record_type type;
        size_t content, padding; /* that the current record still has */
        bool has_ended;          /* END_REQUEST has come */
        int error;
        struct {
            char *data;
            size_t size, capacity, line_start;
        } head;
        bool has_length;
        uint64_t remaining; /* of that length */
    } in;
};

void fastcgi_init(struct fastcgi *fastcgi, struct stream *stream, struct arena *arena,
                  enum fastcgi_reuse reuse);

/* Takes in what has arrived after the response, and returns whether the connection may carry
 * another request. Does not park. */
MUST_CHECK bool fastcgi_finish(struct fastcgi *fastcgi);

/* The rest is shared by the codec's files. */
int fastcgi_read_head(struct http_channel *channel, struct http_head *head, uint64_t until_ns);
ssize_t fastcgi_read_body(struct http_channel *channel, struct slice *piece, uint64_t until_ns);
int fastcgi_write_head(struct http_channel *channel, const struct http_head *head);
int fastcgi_write_body(struct http_channel *channel, struct slice piece);
int fastcgi_write_end(struct http_channel *channel, const struct http_fields *trailers);

/* Reads records until one has output, which is left in the stream's input. Returns its size, or 0
 * once the request has ended. */
MUST_CHECK ssize_t fastcgi_peek_output(struct fastcgi *fastcgi, struct slice *output,
                                       uint64_t until_ns);

static inline struct fastcgi *fastcgi_of(struct http_channel *channel)
{
    return CONTAINER_OF(channel, struct fastcgi, channel);
}
