#include "net/splice.h"

#include <fcntl.h>
#include <poll.h>

enum { FAST_SIZE = 8 << 10, BATCH_SIZE = PIPE_SIZE / 2 };

bool splice_open(struct splice *splice, struct stream *from, struct stream *to)
{
    if (stream_is_layered(from) || stream_is_layered(to) || io_is_pending(&from->socket->recv) ||
        !io_stop_multishot(&from->socket->recv) || !stream_release_buffers(from))
        return false;
    *splice = (struct splice){.from = from->socket, .to = to->socket, .pipe = pipe_take()};
    if (!splice->pipe)
        return false;
    socket_stop_blocking(splice->from); /* SPLICE_F_NONBLOCK covers only the pipe */
    socket_stop_blocking(splice->to);
    splice->from->pace = SOCKET_SPLICED;
    return true;
}

void splice_close(struct splice *splice)
{
    if (splice->held > 0)
        pipe_destroy(&splice->pipe->spare);
    else
        pipe_give(splice->pipe);
}

/* -ETIMEDOUT is kept for the scope's deadline. */
static ssize_t move(int from, int to, size_t size, unsigned flags)
{
    ssize_t moved = splice(from, NULL, to, NULL, size, flags | SPLICE_F_MOVE | SPLICE_F_NONBLOCK);
    if (moved >= 0)
        return moved;
    return last_error() == -ETIMEDOUT ? -ECONNABORTED : last_error();
}

static ssize_t take_in(struct splice *splice, uint64_t limit)
{
    ssize_t size = move(splice->from->fd, splice->pipe->write_end, MIN(limit, PIPE_SIZE), 0);
    splice->held += size > 0 ? (size_t)size : 0;
    splice->last_size = splice->held;
    return size;
}

static void set_low_water_mark(int fd, size_t size)
{
    setsockopt(fd, SOL_SOCKET, SO_RCVLOWAT, &(int){(int)size}, sizeof(int));
}

int splice_await_batch(struct splice *splice, uint64_t expected_size)
{
    bool outruns_fast_sender = splice->last_size >= FAST_SIZE && splice->last_size < BATCH_SIZE;
    if (!outruns_fast_sender || expected_size < BATCH_SIZE / 4)
        return 0;
    int fd = splice->from->fd;
    set_low_water_mark(fd, MIN(expected_size, BATCH_SIZE));
    int result = io_poll(fd, POLLIN, fiber_after(MILLISECOND));
    set_low_water_mark(fd, 1);
    return result > 0 || result == -ETIME ? 0 : result;
}

ssize_t splice_fill(struct splice *splice, uint64_t limit, uint64_t until_ns)
{
    int fd = splice->from->fd;
    ssize_t size;
    TRY(fiber_safepoint());
    for (bool has_waited = false; (size = take_in(splice, limit)) == -EAGAIN; has_waited = true) {
        /* A splice does not get past urgent data, which has no place in HTTP. */
        if (has_waited && sockatmark(fd) > 0)
            return -ERROR_MALFORMED;
        TRY(io_poll(fd, POLLIN, until_ns));
    }
    return size;
}

ssize_t splice_fill_more(struct splice *splice, uint64_t limit)
{
    ssize_t size = take_in(splice, limit);
    return size == -EAGAIN ? 0 : size;
}

struct slice splice_peek(struct splice *splice, char *storage, size_t capacity)
{
    ssize_t size = recv(splice->from->fd, storage, capacity, MSG_PEEK | MSG_DONTWAIT);
    splice->from->pace = size > 0 ? SOCKET_BULK : SOCKET_SPLICED;
    return (struct slice){storage, size > 0 ? (size_t)size : 0};
}

int splice_drain(struct splice *splice, enum splice_sequel sequel)
{
    socket_send_ahead(splice->to);
    TRY(stream_drain(&splice->to->stream));
    socket_count_sent(splice->to, splice->held);
    while (splice->held > 0) {
        ssize_t size = move(splice->pipe->read_end, splice->to->fd, splice->held,
                            sequel == SPLICE_THEN_OUTPUT ? SPLICE_F_MORE : 0);
        if (size >= 0)
            splice->held -= (size_t)size;
        else if (size == -EAGAIN)
            TRY(socket_await_writable(splice->to));
        else /* The kernel reports a reset only once, and the socket's reader has to learn of it. */
            return splice->to->send_error = (int16_t)size;
    }
    return 0;
}
