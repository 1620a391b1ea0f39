#include "net/splice.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

/* Pipes count against descriptors, and against a user's pipe-user-pages-soft of 64 MiB. Crowds of
 * slow downloads, which would use both up, have little to gain. */
enum { PIPE_SIZE = 512 << 10, PIPE_LIMIT = 64 };

static atomic_uint pipe_count;

static void close_pipe(const int *ends)
{
    close(ends[0]);
    close(ends[1]);
}

static bool open_pipe(int *ends)
{
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return false;
    if (fcntl(ends[0], F_SETPIPE_SZ, PIPE_SIZE) >= 0)
        return true;
    close_pipe(ends);
    return false;
}

/* SPLICE_F_NONBLOCK covers only the pipe. Returns the earlier flags. */
static int stop_blocking(int fd)
{
    int flags = fcntl(fd, F_GETFL);
    fcntl(fd, F_SETFL, flags | O_NONBLOCK);
    return flags;
}

bool splice_open(struct splice *splice, struct stream *from, struct stream *to)
{
    if (stream_is_layered(from) || stream_is_layered(to) || io_is_pending(&from->socket->recv) ||
        !io_stop_multishot(&from->socket->recv) || !stream_release_buffers(from))
        return false;
    *splice = (struct splice){.from = from->socket, .to = to->socket};
    if (atomic_fetch_add(&pipe_count, 1) >= PIPE_LIMIT || !open_pipe(splice->pipe)) {
        atomic_fetch_sub(&pipe_count, 1);
        return false;
    }
    splice->from_flags = stop_blocking(splice->from->fd);
    splice->to_flags = stop_blocking(splice->to->fd);
    splice->from->pace = SOCKET_NORMAL;
    return true;
}

bool splice_open_duplex(struct splice *splice, struct stream *from, struct stream *to)
{
    if (!splice_open(splice, from, to))
        return false;
    splice->from_flags |= O_NONBLOCK;
    splice->to_flags |= O_NONBLOCK;
    return true;
}

void splice_close(struct splice *splice)
{
    fcntl(splice->from->fd, F_SETFL, splice->from_flags);
    fcntl(splice->to->fd, F_SETFL, splice->to_flags);
    close_pipe(splice->pipe);
    atomic_fetch_sub(&pipe_count, 1);
}

/* -ETIMEDOUT is kept for the scope's deadline. */
static ssize_t move(int from, int to, size_t size)
{
    ssize_t moved = splice(from, NULL, to, NULL, size, SPLICE_F_MOVE | SPLICE_F_NONBLOCK);
    if (moved >= 0)
        return moved;
    return last_error() == -ETIMEDOUT ? -ECONNABORTED : last_error();
}

ssize_t splice_fill(struct splice *splice, uint64_t limit, uint64_t until_ns)
{
    int fd = splice->from->fd;
    ssize_t size;
    TRY(fiber_safepoint());
    for (bool has_waited = false;
         (size = move(fd, splice->pipe[1], MIN(limit, PIPE_SIZE))) == -EAGAIN; has_waited = true) {
        /* A splice does not get past urgent data, which has no place in HTTP. */
        if (has_waited && sockatmark(fd) > 0)
            return -ERROR_MALFORMED;
        TRY(io_poll(fd, POLLIN, until_ns));
    }
    splice->held = size > 0 ? (size_t)size : 0;
    return size;
}

int splice_drain(struct splice *splice)
{
    TRY(stream_drain(&splice->to->stream));
    socket_count_sent(splice->to, splice->held);
    while (splice->held > 0) {
        ssize_t size = move(splice->pipe[0], splice->to->fd, splice->held);
        if (size >= 0)
            splice->held -= (size_t)size;
        else if (size == -EAGAIN)
            TRY(socket_await_writable(splice->to));
        else /* The kernel reports a reset only once, and the socket's reader has to learn of it. */
            return splice->to->send_error = (int16_t)size;
    }
    return 0;
}
