/* UDP sockets, which move datagrams in batches. Nothing here parks: wait with io_poll. */
#pragma once

#include "base/slice.h"
#include "net/address.h"

/* Room for what one receive can bring, and the most that one send can take. */
enum { DATAGRAM_SLOT_SIZE = 64 << 10, DATAGRAM_BURST_SIZE = 65000, DATAGRAM_BURST_COUNT = 64 };
enum { DATAGRAM_BATCH_LIMIT = 32 };

union inet_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

socklen_t inet_address_size(const union inet_address *address);
struct ip_port inet_address_ip_port(const union inet_address *address);

struct datagram_path {
    union inet_address local, peer;
};

/* Datagrams of one path, end to end, as GSO and GRO have them. All but the last are `segment_size`
 * bytes long. */
struct datagram_burst {
    struct datagram_path path;
    struct slice bytes;
    size_t segment_size;
};

/* Takes the first datagram from a burst that has any. */
static inline struct slice datagram_burst_next(struct datagram_burst *burst)
{
    struct slice first = {burst->bytes.data, MIN(burst->bytes.size, burst->segment_size)};
    burst->bytes = (struct slice){first.data + first.size, burst->bytes.size - first.size};
    return first;
}

struct datagram_socket {
    int fd;
    union inet_address local;
    bool is_wildcard; /* so each datagram says which local address it is for, or from */
    bool is_connected;
    bool has_gso;
};

/* Sets up a descriptor that is bound or connected. It remains the caller's. */
void datagram_socket_init(struct datagram_socket *socket, int fd);

/* `source` may be NULL. The caller closes `socket->fd`, unless this fails. */
MUST_CHECK int datagram_connect(struct datagram_socket *socket, const struct address *source,
                                const struct address *peer);

/* Fills up to `count` bursts, whose bytes are in `slots`: DATAGRAM_SLOT_SIZE for each. Returns how
 * many, which is 0 if nothing waits, or a failure. */
MUST_CHECK int datagram_receive(const struct datagram_socket *socket, struct datagram_burst *bursts,
                                char *slots, unsigned count);

/* Returns 0; or a failure, with what was not sent left in `burst`. -EAGAIN is for a full socket. */
MUST_CHECK int datagram_send(struct datagram_socket *socket, struct datagram_burst *burst);
