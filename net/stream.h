/* A buffered, two-way byte stream: a socket, or TLS over one. It belongs to one strand at a time,
 * in which one fiber may read while another writes.
 *
 * There is no flush. Written bytes go out when the strand has no fiber left to run, so nothing is
 * held back, and all that was written in one turn shares a send. The writer does not wait for that
 * send: its failure is returned by a later write. */
#pragma once

#include "sched/buffer.h"
#include "sched/strand.h"

#include <sys/types.h>

enum { STREAM_BACKLOG_LIMIT = 64 << 10 };

struct stream;

struct stream_type {
    ssize_t (*fill)(struct stream *stream, uint64_t until_ns);
    /* Whether a fill might find bytes that have already left the kernel. */
    bool (*holds_input)(const struct stream *stream);
    /* Takes in what has arrived for the layer itself, and returns whether that was all. It cannot
     * park. May be NULL. */
    bool (*absorb)(struct stream *stream);
    /* Passes `output` down. It cannot park; a failure goes to socket_fail. */
    void (*push)(struct stream *stream);
    /* Passes `output` down, and then these bytes without copying them there. */
    int (*write_through)(struct stream *stream, struct slice bytes);
    /* Writes whatever tells the peer that the stream has ended as it should. May be NULL. */
    void (*shutdown)(struct stream *stream);
    void (*close)(struct stream *stream);
};

struct stream {
    const struct stream_type *type;
    struct socket *socket; /* at the bottom */
    struct buffer *input, *output;
    struct deferred push;
};

void stream_init(struct stream *stream, const struct stream_type *type, struct socket *socket);

/* Whether it is TLS, and not the socket itself. */
bool stream_is_layered(const struct stream *stream);

/* The bytes that were received and not yet consumed. Consumed or not, they stay where they are
 * until the next stream_fill or stream_release_buffers. */
static inline struct slice stream_input(const struct stream *stream)
{
    return buffer_slice(stream->input);
}

static inline void stream_consume(struct stream *stream, size_t size)
{
    if (size)
        stream->input->start += (uint32_t)size;
}

/* Parks until there is more input. Returns how much more, or 0 at the end of the stream. A fill
 * that was cut short loses nothing, and may be repeated. */
MUST_CHECK ssize_t stream_fill(struct stream *stream, uint64_t until_ns);

/* Room for output, of which the caller then commits what it has used. Neither parks. NULL when
 * memory is out. */
MUST_CHECK static inline char *stream_reserve(struct stream *stream, size_t size)
{
    return buffer_reserve(&stream->output, size);
}

void stream_commit(struct stream *stream, size_t size);

/* Copies bytes to the output, however much is there. Does not park. Returns 0 or -ENOMEM. */
MUST_CHECK int stream_append(struct stream *stream, struct slice bytes);

/* What was written and is not yet with the kernel. */
size_t stream_backlog(const struct stream *stream);

/* Tries to shrink the backlog with a system call of its own, and does not park. For a writer of
 * much data, whose buffers then stay in the CPU's cache. */
void stream_send_now(struct stream *stream);

/* Back-pressure: these park while the backlog is large, and give -ETIME if the peer takes nothing
 * for the write timeout. A write that fails may have written a part. */
MUST_CHECK int stream_write(struct stream *stream, struct slice bytes);
MUST_CHECK int stream_await_room(struct stream *stream);

/* As stream_write, for the end of a message. */
MUST_CHECK int stream_write_last(struct stream *stream, struct slice bytes);

/* The same, until there is no backlog at all. */
MUST_CHECK int stream_drain(struct stream *stream);

/* Drains, and tells the peer that no more will be written. Reading may go on. */
MUST_CHECK int stream_end_output(struct stream *stream);

void stream_set_write_timeout(struct stream *stream, uint64_t timeout_ns);

/* Has the kernel probe a silent TCP peer. That finds a peer that has vanished, and keeps the
 * connection in the tables of firewalls and NATs. */
void stream_keep_alive(struct stream *stream);

/* Gives back the buffers of a stream that has no input, or else returns false. */
MUST_CHECK bool stream_release_buffers(struct stream *stream);

/* As stream_release_buffers, and then the strand hibernates until there is input. */
MUST_CHECK bool stream_hibernate(struct stream *stream, uint64_t until_ns);

/* Whether the stream is in good order with nothing under way, so that another strand can have it.
 */
bool stream_is_settled(const struct stream *stream);

/* For a settled stream: whether the peer has sent something, or closed. Costs a system call.
 * What is only TLS's own business, such as a late ticket, does not count. */
bool stream_has_unexpected_input(struct stream *stream);

/* Whether it has output that the kernel has not taken yet. */
bool stream_has_backlog(const struct stream *stream);

enum stream_ending {
    /* Drops the backlog. It parks only to reap ops, and so not at all if the stream is settled. */
    STREAM_DROP,
    /* Drops it, and shows the peer that something went wrong. */
    STREAM_RESET,
    /* Sends the backlog, and discards input until the peer has all the output, has closed, or has
     * taken nothing for the write timeout (see linger.h). */
    STREAM_FINISH,
    /* For a peer that may be in the middle of sending: then also waits a while for it to stop. */
    STREAM_LINGER,
};

/* Closes the stream and all below it. It always does; a cancel only cuts the ending short. */
void stream_close(struct stream *stream, enum stream_ending ending);
