#include "net/sendfile.h"

#include <sys/sendfile.h>

ssize_t socket_send_file(struct socket *socket, int fd, uint64_t offset, size_t size)
{
    socket_send_ahead(socket);
    if (stream_backlog(&socket->stream) > 0 || socket->send_error)
        return stream_drain(&socket->stream);

    socket_stop_blocking(socket);
    ssize_t sent = sendfile(socket->fd, fd, &(off_t){(off_t)offset}, size);
    if (sent < 0)
        sent = last_error();
    if (sent == -EAGAIN)
        return socket_await_writable(socket);
    if (sent <= 0) /* -ETIMEDOUT is kept for the scope's deadline */
        return sent == 0 ? -ENODATA : sent == -ETIMEDOUT ? -ECONNABORTED : sent;
    socket_count_sent(socket, (size_t)sent);
    return sent;
}
