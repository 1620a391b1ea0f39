/* One request and its response, as one side sees them: a server reads the request and writes the
 * response, and a client the reverse. A codec stands behind it, so callers know no HTTP version.
 *
 * After a 101, both bodies are the bytes of the new protocol, and last until their sender closes.
 *
 * One fiber may read while another writes. Every call may park. Nothing needs a flush. */
#pragma once

#include "base/error.h"
#include "http/message.h"

#include <sys/types.h>

struct http_channel;

struct http_codec {
    int (*read_head)(struct http_channel *channel, struct http_head *head, uint64_t until_ns);
    ssize_t (*read_body)(struct http_channel *channel, struct slice *piece, uint64_t until_ns);
    int (*write_head)(struct http_channel *channel, const struct http_head *head);
    int (*write_body)(struct http_channel *channel, struct slice piece);
    int (*write_end)(struct http_channel *channel, const struct http_fields *trailers);
    int (*write_last)(struct http_channel *channel, struct slice piece); /* may be NULL */
    int (*drain)(struct http_channel *channel);
    void (*set_write_timeout)(struct http_channel *channel, uint64_t timeout_ns);
};

struct http_channel {
    const struct http_codec *codec;
    struct arena *arena;         /* holds the heads and trailers that are read */
    struct http_fields trailers; /* of the message that was read, once it has ended */
    const char *cause;           /* a static string that says more about a failure, or NULL */
    uint64_t bytes_written;      /* with heads and framing, without TLS */
    bool read_ended, write_ended;
};

/* A client calls this until the status is not interim. After -ETIME it may be called again, with
 * the same `head`. -ERROR_CLOSED means that not a byte of the head came. */
MUST_CHECK static inline int http_read_head(struct http_channel *channel, struct http_head *head,
                                            uint64_t until_ns)
{
    return channel->codec->read_head(channel, head, until_ns);
}

/* Returns the size of the next piece, which is valid until the next read, or 0 at the end of the
 * message. After -ETIME it may be called again; an `until_ns` of 0 takes only what has arrived. */
MUST_CHECK static inline ssize_t http_read_body(struct http_channel *channel, struct slice *piece,
                                                uint64_t until_ns)
{
    return channel->read_ended ? 0 : channel->codec->read_body(channel, piece, until_ns);
}

/* Interim heads may come before the final one; a peer that cannot take them does not get them. The
 * head is copied before the call parks. A final head with no body ends the message. */
MUST_CHECK static inline int http_write_head(struct http_channel *channel,
                                             const struct http_head *head)
{
    return channel->codec->write_head(channel, head);
}

/* Gives -ETIME if the peer takes nothing for the write timeout. Once the message has ended, as the
 * answer to HEAD does with its head, this and http_write_end do nothing. */
MUST_CHECK static inline int http_write_body(struct http_channel *channel, struct slice piece)
{
    return channel->write_ended || piece.size == 0 ? 0 : channel->codec->write_body(channel, piece);
}

/* `trailers` may be NULL. A message that is never ended looks cut short to the peer. */
MUST_CHECK static inline int http_write_end(struct http_channel *channel,
                                            const struct http_fields *trailers)
{
    return channel->write_ended ? 0 : channel->codec->write_end(channel, trailers);
}

/* The last piece and an end with no trailers, which can then share a frame. */
MUST_CHECK static inline int http_write_last(struct http_channel *channel, struct slice piece)
{
    if (channel->codec->write_last && !channel->write_ended && piece.size > 0)
        return channel->codec->write_last(channel, piece);
    TRY(http_write_body(channel, piece));
    return http_write_end(channel, NULL);
}

/* Waits until what was written has left weft. */
MUST_CHECK static inline int http_drain(struct http_channel *channel)
{
    return channel->codec->drain(channel);
}

static inline void http_set_write_timeout(struct http_channel *channel, uint64_t timeout_ns)
{
    channel->codec->set_write_timeout(channel, timeout_ns);
}
