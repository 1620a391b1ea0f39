/* Asynchronous I/O through the calling worker's ring, which is an io_uring or an epoll.
 *
 * An op is one operation, such as a recv. It is started, and may later be waited for; it does not
 * belong to any fiber. Until it completes, it pins the strand that started it, and the kernel may
 * use the op and its memory. So the owner must call io_abort before it frees them or closes the
 * descriptor. */
#pragma once

#include "sched/buffer.h"
#include "sched/fiber.h"

#include <sys/socket.h>

enum io_kind { IO_ACCEPT, IO_CONNECT, IO_RECV, IO_SEND, IO_POLL, IO_KIND_COUNT };

enum io_expectation {
    IO_EXPECT_WAIT,
    IO_EXPECT_READY,
    IO_EXPECT_HEAD, /* a wait, and then more than is wanted: it takes IO_HEAD_SIZE at most */
};

enum { IO_HEAD_SIZE = 4 << 10 };

/* The arguments of an op, by its kind. */
struct io_call {
    union {
        struct {
            enum io_expectation expectation;
            struct multishot *multishot; /* on io_uring, from one recv to the next */
        };
        struct slice bytes;
        unsigned events;
        struct {
            struct sockaddr *address;
            socklen_t *size;
        } accept;
        struct {
            const struct sockaddr *address;
            socklen_t size;
        } connect;
    };
};

/* Zeroes are an op that is not pending. */
struct io_op {
    /* If set, it is called at the completion, as the op's strand but on no fiber. It cannot park.
     * It may start the op again. */
    void (*completed)(struct io_op *op);
    struct strand *strand; /* set while the op is pending */
    struct condition waiters;
    struct buffer *buffer;
    int fd;
    int result;       /* as the system call's, or a negative code */
    uint32_t started; /* a sample of the clock, for some ops */
    enum io_kind kind : 8;

    uint8_t reads_until_multishot; /* 0 for never */

    /* The back end's. */
    bool cancelled;
    bool polls; /* what is in the io_uring is a poll, as for a send that has found no room */
    struct io_op *next;
    struct io_call call;
};

static inline bool io_is_pending(const struct io_op *op)
{
    return op->strand;
}

/* Adds bytes to `op->buffer`. With none given, the op gets one only once there are bytes, so that
 * waiting costs no memory. The caller owns the buffer either way. */
void io_start_recv(struct io_op *op, int fd, enum io_expectation expectation);

/* Lets a TCP socket that carries many small messages keep its recv in the kernel between starts
 * (see backend/multishot.h). Input may then arrive early, so the op's owner must use the functions
 * from here to io_remove_multishot. */
void io_allow_multishot(struct io_op *op);

/* Whether a recv would complete at once, with what has already left the kernel. */
bool io_holds_input(const struct io_op *op);

/* Call this before reading from the socket in any other way. Returns false until that is safe. Does
 * not park. */
MUST_CHECK bool io_stop_multishot(struct io_op *op);

/* These pass an op that is not pending from one strand to another. io_attach returns false if the
 * op's multishot is on another worker or holds input; the caller must then call io_remove_multishot
 * and close the socket. */
void io_detach(struct io_op *op);
MUST_CHECK bool io_attach(struct io_op *op);

/* Just before the socket is closed, when the op is not pending. */
void io_remove_multishot(struct io_op *op);

/* May send fewer bytes than it is given. */
void io_start_send(struct io_op *op, int fd, struct slice bytes);

/* The result is the events of poll(2) that came about: of those asked for, or a failure. */
void io_start_poll(struct io_op *op, int fd, unsigned events);

/* Parks until the op has completed. If the wait is cut short, the op stays pending. */
MUST_CHECK int io_wait(struct io_op *op, uint64_t until_ns);

/* Cancels the op if it is pending, and parks until it has completed, with -ECANCELED or as it would
 * have. Nothing cuts this wait short. */
void io_abort(struct io_op *op);

/* These park, and leave nothing pending. They return what the system call would. */
MUST_CHECK int io_accept(int fd, struct sockaddr *address, socklen_t *size);
MUST_CHECK int io_connect(int fd, const struct sockaddr *address, socklen_t size,
                          uint64_t until_ns);
MUST_CHECK int io_poll(int fd, unsigned events, uint64_t until_ns);

/* One system call each, which does not wait and may give -EAGAIN. For many bytes that is cheaper
 * than an op, since they stay in the CPU's cache between their recv and their send. io_recv_now
 * adds to `buffer`. io_send_now sends `first` and then `second`, with the flags of send(2). */
MUST_CHECK int io_recv_now(int fd, struct buffer *buffer);
MUST_CHECK int io_send_now(int fd, struct slice first, struct slice second, int flags);

/* The name of the back end, for weft_build_info. */
const char *io_backend(void);
