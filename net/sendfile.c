#include "net/sendfile.h"

#include <fcntl.h>
#include <sys/sendfile.h>

/* Lets a response's head share a packet with the file, and saves the turn that a drain would take.
 * Whatever is left, a failure too, is for the drain. */
static void send_output_ahead(struct socket *socket)
{
    struct slice bytes = buffer_slice(socket->stream.output);
    if (bytes.size == 0 || io_is_pending(&socket->send) || socket->send_error)
        return;
    ssize_t size = send(socket->fd, bytes.data, bytes.size, MSG_DONTWAIT | MSG_NOSIGNAL | MSG_MORE);
    if (size <= 0)
        return;
    socket_count_sent(socket, (size_t)size);
    socket->stream.output->start += (uint32_t)size;
    if ((size_t)size == bytes.size)
        buffer_give(&socket->stream.output);
}

/* sendfile has no flag for this, and everywhere else a socket is a blocking one. */
static ssize_t send_without_blocking(int socket_fd, int fd, off_t offset, size_t size)
{
    fcntl(socket_fd, F_SETFL, O_NONBLOCK);
    ssize_t sent = sendfile(socket_fd, fd, &offset, size);
    if (sent < 0)
        sent = last_error();
    fcntl(socket_fd, F_SETFL, 0);
    return sent;
}

ssize_t socket_send_file(struct socket *socket, int fd, uint64_t offset, size_t size)
{
    send_output_ahead(socket);
    if (stream_backlog(&socket->stream) > 0 || socket->send_error)
        return stream_drain(&socket->stream);

    ssize_t sent = send_without_blocking(socket->fd, fd, (off_t)offset, size);
    if (sent == -EAGAIN)
        return socket_await_writable(socket);
    if (sent <= 0) /* -ETIMEDOUT is kept for the scope's deadline */
        return sent == 0 ? -ENODATA : sent == -ETIMEDOUT ? -ECONNABORTED : sent;
    socket_count_sent(socket, (size_t)sent);
    return sent;
}
