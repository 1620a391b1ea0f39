/* A connected TCP or Unix socket as a stream. The caller supplies its storage. */
#pragma once

#include "net/address.h"
#include "net/stream.h"
#include "sched/io.h"

struct socket {
    struct stream stream;
    struct io_op recv, send;
    uint64_t write_timeout_ns;
    int fd;
    int16_t send_error; /* -EPIPE leaves the input whole; any other is how that ends too */
    bool received : 1;  /* `recv` has a result that no fill has seen */
    enum {
        SOCKET_FRESH, /* the first bytes are probably there already */
        SOCKET_NORMAL,
        SOCKET_BULK,    /* the last read has probably left bytes in the kernel */
        SOCKET_SPLICED, /* the last body was, so the next read leaves the next body where it is */
    } pace : 2;
    bool is_nonblocking : 1;
    unsigned sent_size : 11; /* in all; it counts no further than SOCKET_PACKET_SIZE */
};

/* What leaves in one packet, and fits in a new connection's window. */
enum { SOCKET_PACKET_SIZE = 1400 };

/* Takes over a connected descriptor. stream_close closes it. */
void socket_adopt(struct socket *socket, int fd);

/* Makes the kernel accept no more output while about `size` bytes wait to be sent. */
void socket_limit_unsent(int fd, int size);

/* For a layer above the socket that has lost output. The writer may be waiting for a response by
 * now, so reads fail as well as writes. */
void socket_fail(struct socket *socket, int error);

/* For the other files of net/. */
MUST_CHECK int socket_await_writable(struct socket *socket);
MUST_CHECK int socket_await_send(struct socket *socket);
void socket_expect_input(struct socket *socket);
/* From now on input is thrown away as it arrives. `recv` stays pending until the input ends. */
void socket_discard_input(struct socket *socket);
bool socket_input_has_ended(const struct socket *socket);
/* What the kernel still holds: unsent or unacknowledged over TCP, and unread over a Unix socket. */
size_t socket_undelivered(const struct socket *socket);
/* Gives the kernel as much of the output as it takes at once, unless a send is under way. */
void socket_send_now(struct socket *socket);
/* The same where more follows at once, which then shares the output's last packet. */
void socket_send_ahead(struct socket *socket);
/* For the system calls that have no flag against blocking. Ops work either way. */
void socket_stop_blocking(struct socket *socket);
void socket_count_sent(struct socket *socket, size_t size);
void socket_set_option(int fd, int level, int option, int value);
void socket_cork(struct socket *socket);
void socket_reset_on_close(struct socket *socket);
