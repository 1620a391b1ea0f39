#include "net/datagram.h"

#include <netinet/udp.h>
#include <unistd.h>

/* One socket serves many connections, and the usual 208 KiB is three bursts. */
enum { KERNEL_BUFFER_SIZE = 4 << 20 };

struct control {
    _Alignas(struct cmsghdr) char bytes[CMSG_SPACE(sizeof(struct in6_pktinfo)) +
                                        CMSG_SPACE(sizeof(int))];
};

socklen_t inet_address_size(const union inet_address *address)
{
    return address->any.sa_family == AF_INET ? sizeof address->v4 : sizeof address->v6;
}

struct ip_port inet_address_ip_port(const union inet_address *address)
{
    return address_ip_port(&(struct address){.v6 = address->v6});
}

static bool set_option(int fd, int level, int name, int value)
{
    return setsockopt(fd, level, name, &value, sizeof value) == 0;
}

/* Only a privileged process can go past the system's limit. */
static void enlarge_buffer(int fd, int forced_name, int name)
{
    if (!set_option(fd, SOL_SOCKET, forced_name, KERNEL_BUFFER_SIZE))
        set_option(fd, SOL_SOCKET, name, KERNEL_BUFFER_SIZE);
}

void datagram_socket_init(struct datagram_socket *socket, int fd)
{
    *socket = (struct datagram_socket){.fd = fd};
    getsockname(fd, &socket->local.any, &(socklen_t){sizeof socket->local});
    bool is_v4 = socket->local.any.sa_family == AF_INET;
    socket->is_wildcard = is_v4 ? socket->local.v4.sin_addr.s_addr == INADDR_ANY
                                : IN6_IS_ADDR_UNSPECIFIED(&socket->local.v6.sin6_addr);
    if (socket->is_wildcard)
        set_option(fd, is_v4 ? IPPROTO_IP : IPPROTO_IPV6, is_v4 ? IP_PKTINFO : IPV6_RECVPKTINFO, 1);

    /* Nothing is fragmented, and no ICMP message lowers the size: the sender probes for it. */
    set_option(fd, IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_PROBE);
    if (!is_v4) {
        set_option(fd, IPPROTO_IPV6, IPV6_MTU_DISCOVER, IPV6_PMTUDISC_PROBE);
        set_option(fd, IPPROTO_IPV6, IPV6_DONTFRAG, 1);
    }
    enlarge_buffer(fd, SO_RCVBUFFORCE, SO_RCVBUF);
    enlarge_buffer(fd, SO_SNDBUFFORCE, SO_SNDBUF);
    set_option(fd, SOL_UDP, UDP_GRO, 1);
    socket->has_gso = set_option(fd, SOL_UDP, UDP_SEGMENT, 0);
}

int datagram_connect(struct datagram_socket *connected, const struct address *source,
                     const struct address *peer)
{
    if (address_is_path(peer))
        return -EAFNOSUPPORT;
    int fd = socket(peer->any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return last_error();
    if ((source && bind(fd, &source->any, address_size(source)) < 0) ||
        connect(fd, &peer->any, address_size(peer)) < 0) {
        int error = last_error();
        close(fd);
        return error == -EAGAIN || error == -EADDRINUSE ? -ERROR_NO_PORTS : error;
    }
    datagram_socket_init(connected, fd);
    connected->is_connected = true;
    return 0;
}

static void read_control(struct msghdr *message, struct datagram_burst *burst)
{
    for (struct cmsghdr *at = CMSG_FIRSTHDR(message); at; at = CMSG_NXTHDR(message, at)) {
        const void *data = CMSG_DATA(at);
        if (at->cmsg_level == SOL_UDP && at->cmsg_type == UDP_GRO)
            burst->segment_size = (size_t)MAX(*(const int *)data, 1);
        else if (at->cmsg_level == IPPROTO_IP && at->cmsg_type == IP_PKTINFO)
            burst->path.local.v4.sin_addr = ((const struct in_pktinfo *)data)->ipi_addr;
        else if (at->cmsg_level == IPPROTO_IPV6 && at->cmsg_type == IPV6_PKTINFO)
            burst->path.local.v6.sin6_addr = ((const struct in6_pktinfo *)data)->ipi6_addr;
    }
}

int datagram_receive(const struct datagram_socket *socket, struct datagram_burst *bursts,
                     char *slots, unsigned count)
{
    struct mmsghdr messages[DATAGRAM_BATCH_LIMIT];
    struct iovec vectors[DATAGRAM_BATCH_LIMIT];
    struct control controls[DATAGRAM_BATCH_LIMIT];
    count = MIN(count, DATAGRAM_BATCH_LIMIT);
    for (unsigned i = 0; i < count; i++) {
        vectors[i] = (struct iovec){slots + (size_t)i * DATAGRAM_SLOT_SIZE, DATAGRAM_SLOT_SIZE};
        messages[i].msg_hdr = (struct msghdr){.msg_name = &bursts[i].path.peer,
                                              .msg_namelen = sizeof bursts[i].path.peer,
                                              .msg_iov = &vectors[i],
                                              .msg_iovlen = 1,
                                              .msg_control = &controls[i],
                                              .msg_controllen = sizeof controls[i]};
    }
    int received = recvmmsg(socket->fd, messages, count, MSG_DONTWAIT, NULL);
    if (received < 0)
        return last_error() == -EAGAIN ? 0 : last_error();
    for (int i = 0; i < received; i++) {
        bursts[i].path.local = socket->local;
        bursts[i].bytes = (struct slice){vectors[i].iov_base, messages[i].msg_len};
        bursts[i].segment_size = messages[i].msg_len;
        read_control(&messages[i].msg_hdr, &bursts[i]);
    }
    return received;
}

static void add_control(struct msghdr *message, int level, int type, const void *data, size_t size)
{
    struct cmsghdr *header = (void *)((char *)message->msg_control + message->msg_controllen);
    *header = (struct cmsghdr){.cmsg_len = CMSG_LEN(size), .cmsg_level = level, .cmsg_type = type};
    memcpy(CMSG_DATA(header), data, size);
    message->msg_controllen += CMSG_SPACE(size);
}

/* Left to itself, the kernel may answer from another of the machine's addresses. */
static void add_source(struct msghdr *message, const union inet_address *local)
{
    if (local->any.sa_family == AF_INET) {
        struct in_pktinfo source = {.ipi_spec_dst = local->v4.sin_addr};
        add_control(message, IPPROTO_IP, IP_PKTINFO, &source, sizeof source);
    } else {
        struct in6_pktinfo source = {.ipi6_addr = local->v6.sin6_addr};
        add_control(message, IPPROTO_IPV6, IPV6_PKTINFO, &source, sizeof source);
    }
}

static int send_message(const struct datagram_socket *socket, const struct datagram_burst *burst)
{
    struct control control = {0};
    struct iovec vector = {(void *)burst->bytes.data, burst->bytes.size};
    struct msghdr message = {.msg_iov = &vector, .msg_iovlen = 1, .msg_control = &control};
    if (!socket->is_connected) {
        message.msg_name = (void *)&burst->path.peer;
        message.msg_namelen = inet_address_size(&burst->path.peer);
    }
    if (socket->is_wildcard)
        add_source(&message, &burst->path.local);
    uint16_t segment_size = (uint16_t)burst->segment_size;
    if (burst->bytes.size > burst->segment_size)
        add_control(&message, SOL_UDP, UDP_SEGMENT, &segment_size, sizeof segment_size);
    return sendmsg(socket->fd, &message, MSG_DONTWAIT) < 0 ? last_error() : 0;
}

static int send_singly(const struct datagram_socket *socket, struct datagram_burst *burst)
{
    while (burst->bytes.size > 0) {
        struct datagram_burst single = *burst;
        single.bytes.size = MIN(single.bytes.size, single.segment_size);
        TRY(send_message(socket, &single));
        datagram_burst_next(burst);
    }
    return 0;
}

/* A device that cannot do GSO gives -EIO, and some routes give -EINVAL. */
int datagram_send(struct datagram_socket *socket, struct datagram_burst *burst)
{
    if (!socket->has_gso || burst->bytes.size <= burst->segment_size)
        return send_singly(socket, burst);
    int result = send_message(socket, burst);
    if (result == -EIO)
        socket->has_gso = false;
    return result == -EIO || result == -EINVAL ? send_singly(socket, burst) : result;
}
