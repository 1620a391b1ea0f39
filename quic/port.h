/* The UDP sockets of one address, which share its port. For set-up: this may block.
 *
 * Each connection ID names a socket, and a BPF program in the kernel steers datagrams by it. So a
 * connection stays with its worker when the client's address changes.
 *
 * The sockets form two sets, each with a socket for each worker. A process reads one set, which it
 * holds a lock on. In a binary upgrade the new process inherits all the sockets and reads the other
 * set, so the old one can finish its connections, and neither needs the right to bind. */
#pragma once

#include "net/address.h"

#include <stdatomic.h>

/* An ID starts with QUIC_ID_MARK plus the index of its socket, in four bytes. The rest is random.
 */
enum { QUIC_ID_SIZE = 12, QUIC_ID_MARK = 0x6b1d0000 };

struct quic_port {
    atomic_uint references;
    unsigned count;      /* of all the sockets, in the kernel's order */
    unsigned first, own; /* the index and the size of this process's set */
    int fds[];
};

/* Opens the port at the address of a listening TCP socket, or takes inherited sockets. */
MUST_CHECK int quic_port_open(struct quic_port **port, int tcp_fd, unsigned workers,
                              struct problem *problem);

struct quic_port *quic_port_share(struct quic_port *port);
void quic_port_release(struct quic_port *port);

/* Steers new connections to the other set. False if there is none, as with systemd's one socket. */
bool quic_port_hand_over(const struct quic_port *port);
