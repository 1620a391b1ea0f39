#include "net/socket_open.h"

#include "net/descriptors.h"

#include <fcntl.h>
#include <netinet/tcp.h>
#include <unistd.h>

#define BACKLOG_PAUSE_LIMIT_NS (32 * MILLISECOND)

void socket_tune(int fd)
{
    socket_set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
}

static int open_socket(const struct address *address)
{
    int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return last_error();
    if (!address_is_path(address))
        socket_tune(fd);
    return fd;
}

/* A Unix socket connects at once, unless the server's backlog is full. Nothing can be polled for
 * room in that, so the ring would spin or tie up a kernel thread. */
static int connect_to_path(int fd, const struct address *address, uint64_t until_ns)
{
    TRY(scope_check());
    fcntl(fd, F_SETFL, O_NONBLOCK);
    for (uint64_t pause_ns = MILLISECOND; connect(fd, &address->any, address_size(address)) < 0;
         pause_ns = MIN(2 * pause_ns, BACKLOG_PAUSE_LIMIT_NS)) {
        if (last_error() != -EAGAIN)
            return last_error();
        if (fiber_now() >= until_ns)
            return -ETIME;
        TRY(fiber_sleep_until(MIN(until_ns, fiber_after(pause_ns))));
    }
    fcntl(fd, F_SETFL, 0);
    return 0;
}

/* EADDRNOTAVAIL is also what a machine with no address in that family says. UDP has ports of its
 * own, and its connect sends nothing. */
static int explain_lack_of_address(const struct address *address)
{
    int fd = socket(address->any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return last_error();
    bool has_route = connect(fd, &address->any, address_size(address)) == 0;
    close(fd);
    return has_route ? -ERROR_NO_PORTS : -ENETUNREACH;
}

static int connect_to(int fd, const struct address *address, uint64_t until_ns)
{
    if (!descriptor_is_for(fd, DESCRIPTOR_TO_CONNECT))
        return -EMFILE;
    return address_is_path(address)
               ? connect_to_path(fd, address, until_ns)
               : io_connect(fd, &address->any, address_size(address), until_ns);
}

/* The port is left to connect, which needs it to be free only towards that server. bind would take
 * it for all of them. */
static int bind_source(int fd, const struct address *source)
{
    socket_set_option(fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, 1);
    return bind(fd, &source->any, address_size(source)) == 0 ? 0 : last_error();
}

/* bind takes these too, and the kernel then chooses another source. */
static bool is_no_host(const struct address *address)
{
    if (address->any.sa_family == AF_INET6)
        return IN6_IS_ADDR_UNSPECIFIED(&address->v6.sin6_addr) ||
               IN6_IS_ADDR_MULTICAST(&address->v6.sin6_addr);
    in_addr_t bits = ntohl(address->v4.sin_addr.s_addr);
    return bits == INADDR_ANY || bits == INADDR_BROADCAST || IN_MULTICAST(bits);
}

int socket_check_source(const struct address *source)
{
    if (is_no_host(source))
        return -EADDRNOTAVAIL;
    int fd = open_socket(source);
    TRY(fd);
    int result = bind_source(fd, source);
    close(fd);
    return result;
}

int socket_connect(struct socket *socket, const struct address *address, uint64_t until_ns)
{
    return socket_connect_from(socket, NULL, address, until_ns);
}

int socket_connect_from(struct socket *socket, const struct address *source,
                        const struct address *address, uint64_t until_ns)
{
    int fd = open_socket(address);
    TRY(fd);
    int result = source ? bind_source(fd, source) : 0;
    if (result == 0)
        result = connect_to(fd, address, until_ns);
    if (result < 0) {
        close(fd);
        return result == -EADDRNOTAVAIL ? explain_lack_of_address(address) : result;
    }
    socket_adopt(socket, fd);
    socket->pace = SOCKET_NORMAL;
    return 0;
}

int socket_listen(const struct address *address, enum listen_scope scope)
{
    int fd = open_socket(address);
    TRY(fd);
    socket_set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
    if (address->any.sa_family == AF_INET6)
        socket_set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, scope == LISTEN_EXACT);
    /* The kernel lowers the backlog to net.core.somaxconn. */
    if (bind(fd, &address->any, address_size(address)) == 0 && listen(fd, UINT16_MAX) == 0)
        return fd;
    int error = last_error();
    close(fd);
    return error;
}

int socket_accept(int listener, struct address *peer)
{
    socklen_t size = sizeof *peer;
    return io_accept(listener, &peer->any, &size);
}
