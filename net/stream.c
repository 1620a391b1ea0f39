#include "net/stream.h"

#include "net/linger.h"
#include "net/socket.h"

#include <netinet/tcp.h>

/* From this size on, a copy costs more than a send of its own. */
enum { WRITE_THROUGH_SIZE = 32 << 10 };

/* The same for bytes that would have no later ones to share a send with. */
enum { LAST_WRITE_THROUGH_SIZE = 10 << 10 };

static void push(struct stream *stream)
{
    link_remove(&stream->push.link);
    if (stream->output)
        stream->type->push(stream);
}

static void push_deferred(struct deferred *deferred)
{
    push(CONTAINER_OF(deferred, struct stream, push));
}

static void push_all(struct stream *stream)
{
    push(stream);
    push(&stream->socket->stream);
}

void stream_init(struct stream *stream, const struct stream_type *type, struct socket *socket)
{
    *stream = (struct stream){.type = type, .socket = socket, .push.run = push_deferred};
}

bool stream_is_layered(const struct stream *stream)
{
    return stream != &stream->socket->stream;
}

ssize_t stream_fill(struct stream *stream, uint64_t until_ns)
{
    if (buffer_size(stream->input) == 0)
        buffer_give(&stream->input);
    return stream->type->fill(stream, until_ns);
}

void stream_commit(struct stream *stream, size_t size)
{
    stream->output->end += (uint32_t)size;
    if (!link_is_listed(&stream->push.link))
        strand_defer(strand_current(), &stream->push);
}

int stream_append(struct stream *stream, struct slice bytes)
{
    char *room = stream_reserve(stream, bytes.size);
    if (!room)
        return -ENOMEM;
    slice_put_large(room, bytes);
    stream_commit(stream, bytes.size);
    return 0;
}

size_t stream_backlog(const struct stream *stream)
{
    const struct socket *socket = stream->socket;
    size_t above = stream_is_layered(stream) ? buffer_size(stream->output) : 0;
    return above + buffer_size(socket->stream.output) + buffer_size(socket->send.buffer);
}

void stream_send_now(struct stream *stream)
{
    if (stream_is_layered(stream))
        push(stream);
    socket_send_now(stream->socket);
}

static int await_backlog(struct stream *stream, size_t limit)
{
    while (stream_backlog(stream) > limit) {
        push_all(stream);
        if (stream->socket->send_error)
            break;
        /* If the kernel took it at once, this is the writer's only chance to give way. */
        TRY(stream_backlog(stream) > limit ? socket_await_send(stream->socket) : fiber_safepoint());
    }
    return stream->socket->send_error;
}

int stream_await_room(struct stream *stream)
{
    return await_backlog(stream, STREAM_BACKLOG_LIMIT);
}

int stream_drain(struct stream *stream)
{
    return await_backlog(stream, 0);
}

static int write_from(struct stream *stream, struct slice bytes, size_t write_through_size)
{
    TRY(bytes.size < write_through_size ? stream_append(stream, bytes)
                                        : stream->type->write_through(stream, bytes));
    return stream_await_room(stream);
}

int stream_write(struct stream *stream, struct slice bytes)
{
    return write_from(stream, bytes, WRITE_THROUGH_SIZE);
}

int stream_write_last(struct stream *stream, struct slice bytes)
{
    return write_from(stream, bytes,
                      stream_is_layered(stream) ? WRITE_THROUGH_SIZE : LAST_WRITE_THROUGH_SIZE);
}

void stream_set_write_timeout(struct stream *stream, uint64_t timeout_ns)
{
    stream->socket->write_timeout_ns = timeout_ns;
}

void stream_keep_alive(struct stream *stream)
{
    enum { FIRST_PROBE_S = 60 };
    int fd = stream->socket->fd;
    if (setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){FIRST_PROBE_S}, sizeof(int)) == 0)
        setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
}

bool stream_release_buffers(struct stream *stream)
{
    if (buffer_size(stream->input) > 0 || stream->type->holds_input(stream))
        return false;
    buffer_give(&stream->input);
    buffer_give(&stream->socket->stream.input);
    return true;
}

bool stream_hibernate(struct stream *stream, uint64_t until_ns)
{
    if (!stream_release_buffers(stream))
        return false;
    socket_expect_input(stream->socket);
    strand_hibernate(until_ns);
    return true;
}

bool stream_has_backlog(const struct stream *stream)
{
    return io_is_pending(&stream->socket->send) || stream->output || stream->socket->stream.output;
}

bool stream_is_settled(const struct stream *stream)
{
    const struct socket *socket = stream->socket;
    return !io_is_pending(&socket->recv) && !socket->send_error && !stream_has_backlog(stream);
}

static bool is_quiet(const struct stream *stream)
{
    return recv(stream->socket->fd, &(char){0}, 1, MSG_PEEK | MSG_DONTWAIT) < 0 &&
           last_error() == -EAGAIN;
}

bool stream_has_unexpected_input(struct stream *stream)
{
    if (is_quiet(stream))
        return false;
    return !stream->type->absorb || !stream->type->absorb(stream) || !is_quiet(stream);
}

static int drain_and_shut_down(struct stream *stream)
{
    push(stream);
    if (stream->type->shutdown)
        stream->type->shutdown(stream);
    return stream_drain(stream);
}

/* With the cork, the last bytes and the FIN share a packet. */
int stream_end_output(struct stream *stream)
{
    if (stream_has_backlog(stream))
        socket_cork(stream->socket);
    TRY(drain_and_shut_down(stream));
    return shutdown(stream->socket->fd, SHUT_WR) < 0 ? last_error() : 0;
}

/* Only input sets off a reset. Output of one packet in all has left before any reset can. */
static bool is_safe_from_reset(const struct stream *stream)
{
    return socket_input_has_ended(stream->socket) ||
           stream->socket->sent_size + stream_backlog(stream) < SOCKET_PACKET_SIZE;
}

static int finish(struct stream *stream, enum stream_ending ending)
{
    struct socket *socket = stream->socket;
    if (ending == STREAM_FINISH && is_safe_from_reset(stream))
        return stream_has_backlog(stream) ? stream_end_output(stream) : drain_and_shut_down(stream);
    /* The goodbye alone is not worth a wait: an idle peer may have vanished long ago. */
    if (ending == STREAM_FINISH && !stream_has_backlog(stream) && socket_undelivered(socket) == 0)
        return stream_end_output(stream);

    socket_discard_input(socket);
    TRY(stream_end_output(stream));
    buffer_give(&stream->input);
    buffer_give(&socket->stream.input);
    linger_until_delivered(socket);
    if (ending == STREAM_LINGER)
        linger_until_quiet(socket);
    return 0;
}

void stream_close(struct stream *stream, enum stream_ending ending)
{
    if (ending == STREAM_RESET || (ending != STREAM_DROP && finish(stream, ending) < 0))
        socket_reset_on_close(stream->socket);

    link_remove(&stream->push.link);
    buffer_give(&stream->input);
    buffer_give(&stream->output);
    stream->type->close(stream);
}
