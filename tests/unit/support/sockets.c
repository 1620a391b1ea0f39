#include "tests/unit/support/sockets.h"
#include "net/socket_open.h"

#include <unistd.h>

int listen_on(const char *host, struct address *address)
{
    assert_true(address_parse(address, host, 0));
    int fd = socket_listen(address, LISTEN_EXACT);
    assert_true(fd >= 0);
    assert_ok(getsockname(fd, &address->any, &(socklen_t){sizeof *address}));
    return fd;
}

void connect_pair(const char *host, struct socket *client, struct socket *server)
{
    struct address address, peer;
    int listener = listen_on(host, &address);
    assert_ok(socket_connect(client, &address, NEVER));
    int fd = socket_accept(listener, &peer);
    assert_true(fd >= 0);
    socket_adopt(server, fd);
    close(listener);
}

void await_input(struct stream *stream, size_t size)
{
    while (stream_input(stream).size < size)
        assert_true(stream_fill(stream, NEVER) > 0);
}
