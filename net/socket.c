#include "net/socket.h"

#include <fcntl.h>
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { LOOKS_A_TIMEOUT = 4 };

/* From this size on, output is sent while it is still in the CPU's cache, and not with the ops of
 * the whole pass. */
enum { SEND_NOW_SIZE = 16 << 10 };

static void received(struct io_op *op)
{
    CONTAINER_OF(op, struct socket, recv)->received = true;
    strand_resume(strand_current());
}

static void start_recv(struct socket *socket)
{
    static const enum io_expectation expectations[] = {
        [SOCKET_FRESH] = IO_EXPECT_READY,
        [SOCKET_NORMAL] = IO_EXPECT_WAIT,
        [SOCKET_BULK] = IO_EXPECT_READY,
        [SOCKET_SPLICED] = IO_EXPECT_HEAD,
    };
    if (socket->pace == SOCKET_BULK)
        socket->recv.buffer = buffer_take(BUFFER_LARGE);
    io_start_recv(&socket->recv, socket->fd, expectations[socket->pace]);
}

void socket_expect_input(struct socket *socket)
{
    if (socket->pace == SOCKET_BULK)
        socket->pace = SOCKET_NORMAL;
    if (!io_is_pending(&socket->recv))
        start_recv(socket);
}

static void set_pace(struct socket *socket, int received_size)
{
    int full_size = socket->pace == SOCKET_SPLICED ? IO_HEAD_SIZE : BUFFER_SMALL;
    socket->pace = received_size >= full_size ? SOCKET_BULK : SOCKET_NORMAL;
}

static void discard(struct io_op *op)
{
    struct socket *socket = CONTAINER_OF(op, struct socket, recv);
    socket->received = op->result <= 0;
    if (socket->received)
        return;
    buffer_give(&op->buffer);
    set_pace(socket, op->result);
    start_recv(socket);
}

void socket_discard_input(struct socket *socket)
{
    socket->recv.completed = discard;
    if (socket->received)
        discard(&socket->recv);
    else
        socket_expect_input(socket);
}

bool socket_input_has_ended(const struct socket *socket)
{
    return socket->received && socket->recv.result <= 0;
}

/* The kernel reports a failure only once. If a send got it, a recv sees a plain end. */
static int ending_of(const struct socket *socket)
{
    int result = socket->recv.result;
    if (result == 0 && socket->send_error != -EPIPE)
        return socket->send_error;
    return result == -ETIME ? -ECONNABORTED : result;
}

/* Calls that never park must leave the worker to others in time, and must notice a cancel. */
static bool may_skip_parking(void)
{
    return !fiber_has_used_slice() && scope_check() == 0;
}

/* Returns the size of what it has added to the input. An ending is kept as an op's result is. */
static int receive_now(struct socket *socket)
{
    struct buffer **input = &socket->stream.input;
    if (io_is_pending(&socket->recv) || socket->received || !may_skip_parking() ||
        !io_stop_multishot(&socket->recv) || !buffer_reserve(input, BUFFER_LARGE / 2))
        return 0;
    int result = io_recv_now(socket->fd, *input);
    if ((*input)->end < (*input)->capacity)
        socket->pace = SOCKET_NORMAL;
    if (result > 0)
        return result;
    if (buffer_size(*input) == 0)
        buffer_give(input);
    socket->received = result != -EAGAIN;
    socket->recv.result = result;
    return 0;
}

static ssize_t fill(struct stream *stream, uint64_t until_ns)
{
    struct socket *socket = stream->socket;
    if (UNLIKELY(socket->pace == SOCKET_BULK)) {
        int size = receive_now(socket);
        if (size > 0)
            return size;
    }
    if (!socket->received && !io_is_pending(&socket->recv))
        start_recv(socket);
    TRY(io_wait(&socket->recv, until_ns));

    /* The end of the stream, or its failure, stays to be seen again. */
    int size = socket->recv.result;
    if (size <= 0)
        return ending_of(socket);
    TRY(buffer_move(&stream->input, &socket->recv.buffer));
    socket->received = false;
    set_pace(socket, size);
    return size;
}

static bool holds_input(const struct stream *stream)
{
    return stream->socket->received || io_holds_input(&stream->socket->recv);
}

static void push(struct stream *stream)
{
    struct socket *socket = stream->socket;
    if (socket->send_error || buffer_size(stream->output) == 0) {
        buffer_give(&stream->output);
    } else if (!io_is_pending(&socket->send)) {
        socket->send.buffer = stream->output;
        stream->output = NULL;
        io_start_send(&socket->send, socket->fd, buffer_slice(socket->send.buffer));
    }
}

void socket_count_sent(struct socket *socket, size_t size)
{
    if (socket->sent_size < SOCKET_PACKET_SIZE)
        socket->sent_size = MIN(socket->sent_size + size, SOCKET_PACKET_SIZE) & 0x7ff;
}

size_t socket_undelivered(const struct socket *socket)
{
    int size;
    return ioctl(socket->fd, SIOCOUTQ, &size) == 0 ? (size_t)size : 0;
}

static void note_sent(struct socket *socket, int result)
{
    if (result > 0)
        socket_count_sent(socket, (size_t)result);
    if (result < 0 && !socket->send_error)
        socket->send_error = (int16_t)(result == -ETIME ? -ECONNABORTED : result);
}

static void sent(struct io_op *op)
{
    struct socket *socket = CONTAINER_OF(op, struct socket, send);
    note_sent(socket, op->result);
    if (!op->buffer)
        return;

    if (!socket->send_error && (size_t)op->result < buffer_size(op->buffer)) {
        op->buffer->start += (uint32_t)op->result;
        io_start_send(op, socket->fd, buffer_slice(op->buffer));
    } else {
        buffer_give(&op->buffer);
        push(&socket->stream);
    }
}

/* Sends the output and then `bytes`. Returns what is left of those. */
static struct slice send_now(struct socket *socket, struct slice bytes, int flags)
{
    struct slice output = buffer_slice(socket->stream.output);
    if (output.size + bytes.size == 0 || socket->send_error || io_is_pending(&socket->send))
        return bytes;
    int result = io_send_now(socket->fd, output, bytes, flags);
    if (result != -EAGAIN)
        note_sent(socket, result);
    condition_broadcast(&socket->send.waiters);
    if (result < 0)
        return bytes;
    if ((size_t)result < output.size) {
        socket->stream.output->start += (uint32_t)result;
        return bytes;
    }
    buffer_give(&socket->stream.output);
    return slice_after(bytes, (size_t)result - output.size);
}

void socket_send_now(struct socket *socket)
{
    send_now(socket, (struct slice){0}, 0);
}

void socket_send_ahead(struct socket *socket)
{
    send_now(socket, (struct slice){0}, MSG_MORE);
}

/* The kernel takes more only once a third of its buffer is free, which a slow reader may need
 * minutes for. So progress is judged by what the kernel still holds. */
int socket_await_send(struct socket *socket)
{
    size_t held = SIZE_MAX;
    for (int idle_looks = 0; idle_looks < LOOKS_A_TIMEOUT; idle_looks++) {
        int result = condition_wait(&socket->send.waiters, "send",
                                    fiber_after(socket->write_timeout_ns / LOOKS_A_TIMEOUT));
        if (result != -ETIME)
            return result;
        size_t before = held;
        held = socket_undelivered(socket);
        if (before != SIZE_MAX && held != before)
            idle_looks = -1;
    }
    return -ETIME;
}

static void abort_send(struct socket *socket)
{
    if (!socket->send_error)
        socket->send_error = -EPIPE;
    io_abort(&socket->send);
}

void socket_fail(struct socket *socket, int error)
{
    socket->send_error = (int16_t)error;
    shutdown(socket->fd, SHUT_RD);
}

int socket_await_writable(struct socket *socket)
{
    io_start_poll(&socket->send, socket->fd, POLLOUT);
    int result = socket_await_send(socket);
    if (result < 0)
        abort_send(socket);
    return result < 0 ? result : socket->send_error;
}

static void push_output(struct stream *stream)
{
    if (UNLIKELY(buffer_size(stream->output) >= SEND_NOW_SIZE))
        socket_send_now(stream->socket);
    push(stream);
}

static int write_through(struct stream *stream, struct slice bytes)
{
    struct socket *socket = stream->socket;
    if (may_skip_parking())
        bytes = send_now(socket, bytes, 0);
    if (bytes.size <= BUFFER_SMALL)
        return bytes.size > 0 ? stream_append(stream, bytes) : 0;
    TRY(stream_drain(stream));
    while (bytes.size > 0) {
        io_start_send(&socket->send, socket->fd, bytes);
        int result = socket_await_send(socket);
        if (result < 0) {
            abort_send(socket);
            return result;
        }
        TRY(socket->send_error);
        bytes = slice_after(bytes, (size_t)socket->send.result);
    }
    return 0;
}

/* The kernel sends no FIN while an op still holds the socket. */
static void close_socket(struct stream *stream)
{
    struct socket *socket = stream->socket;
    socket->recv.completed = NULL;
    abort_send(socket);
    io_abort(&socket->recv);
    io_remove_multishot(&socket->recv);
    buffer_give(&socket->recv.buffer);
    close(socket->fd);
}

static const struct stream_type socket_type = {
    .fill = fill,
    .holds_input = holds_input,
    .push = push_output,
    .write_through = write_through,
    .close = close_socket,
};

void socket_adopt(struct socket *socket, int fd)
{
    *socket = (struct socket){
        .recv.completed = received, .send.completed = sent, .write_timeout_ns = NEVER, .fd = fd};
    stream_init(&socket->stream, &socket_type, socket);
}

void socket_reset_on_close(struct socket *socket)
{
    setsockopt(socket->fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
               sizeof(struct linger));
}

void socket_set_option(int fd, int level, int option, int value)
{
    setsockopt(fd, level, option, &value, sizeof value);
}

void socket_stop_blocking(struct socket *socket)
{
    if (!socket->is_nonblocking)
        fcntl(socket->fd, F_SETFL, O_NONBLOCK);
    socket->is_nonblocking = true;
}

void socket_cork(struct socket *socket)
{
    socket_set_option(socket->fd, IPPROTO_TCP, TCP_CORK, 1);
}

void socket_limit_unsent(int fd, int size)
{
    socket_set_option(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, size);
}
