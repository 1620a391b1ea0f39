/* Short reads and writes, and resets. */
#include "tests/faults/io.h"

#include "net/datagram.h"
#include "sched/backend/uring.h"
#include "sched/internal.h"
#include "sched/pipe.h"

#include <fcntl.h>
#include <sys/ioctl.h>

size_t shorten(size_t size, enum counter counter)
{
    if (size < 2 || !plan_makes_noise(counter))
        return size;
    uint64_t scale = UINT64_C(1) << plan_roll(17);
    return 1 + plan_roll(MIN(scale, size - 1));
}

/* Its socket serves every QUIC connection, and has no peer that could reset it. */
static bool is_in_receiver(void)
{
    return worker_self() && fiber_current() && is_in_strand("datagrams");
}

/* A real one: the peer gets a reset too, and the kernel fails all of the socket's ops. */
void maybe_reset(int fd)
{
    if (plan_strikes(FAULT_RESET) && !is_in_receiver())
        IGNORE(connect(fd, &(struct sockaddr){.sa_family = AF_UNSPEC}, sizeof(struct sockaddr)));
}

WRAP(int, io_connect, int fd, const struct sockaddr *address, socklen_t size, uint64_t until_ns)
{
    return plan_strikes(FAULT_RESET) ? -ECONNREFUSED
                                     : REAL(io_connect)(fd, address, size, until_ns);
}

WRAP(void, io_start_send, struct io_op *op, int fd, struct slice bytes)
{
    maybe_reset(fd);
    REAL(io_start_send)(op, fd, slice_first(bytes, shorten(bytes.size, COUNTER_SHORT_WRITES)));
}

WRAP(void, io_start_recv, struct io_op *op, int fd, enum io_expectation expectation)
{
    maybe_reset(fd);
    REAL(io_start_recv)(op, fd, expectation);
}

WRAP(void, io_start_poll, struct io_op *op, int fd, unsigned events)
{
    maybe_reset(fd);
    REAL(io_start_poll)(op, fd, events);
}

/* The ring asks for as much as the op's buffer has room for. */
WRAP(void, uring_recv, struct uring *ring, struct io_op *op, enum io_expectation expectation)
{
    size_t size = shorten(BUFFER_SMALL, COUNTER_SHORT_READS);
    if (size == BUFFER_SMALL || !(op->buffer = op->buffer ?: buffer_take(size))) {
        REAL(uring_recv)(ring, op, expectation);
        return;
    }
    uint32_t capacity = op->buffer->capacity;
    op->buffer->capacity = (uint32_t)size;
    REAL(uring_recv)(ring, op, expectation);
    op->buffer->capacity = capacity;
}

WRAP(ssize_t, recv, int fd, void *into, size_t size, int flags)
{
    return REAL(recv)(fd, into, shorten(size, COUNTER_SHORT_READS), flags);
}

WRAP(int, io_recv_now, int fd, struct buffer *buffer)
{
    maybe_reset(fd);
    return REAL(io_recv_now)(fd, buffer);
}

WRAP(int, io_send_now, int fd, struct slice first, struct slice second, int flags)
{
    maybe_reset(fd);
    size_t size = shorten(first.size + second.size, COUNTER_SHORT_WRITES);
    first = slice_first(first, size);
    return REAL(io_send_now)(fd, first, slice_first(second, size - first.size), flags);
}

/* The socket is full, or in place of a reset the datagrams are lost. */
WRAP(int, datagram_send, struct datagram_socket *socket, struct datagram_burst *burst)
{
    if (plan_makes_noise(COUNTER_SHORT_WRITES))
        return -EAGAIN;
    return plan_strikes(FAULT_RESET) ? -ENETUNREACH : REAL(datagram_send)(socket, burst);
}

/* Its bytes would reach another client. Kept as a spare, it would look like a leak for a while. */
WRAP(void, pipe_give, struct pipe *pipe)
{
    int held;
    if (ioctl(pipe->read_end, FIONREAD, &held) < 0 || held > 0)
        plan_abort("a pipe was given back with bytes in it");
    pipe_destroy(&pipe->spare);
}

/* One of the two is a pipe, which cannot be reset. */
WRAP(ssize_t, splice, int from, loff_t *from_offset, int to, loff_t *to_offset, size_t size,
     unsigned flags)
{
    counter_add(COUNTER_SPLICES, 1);
    maybe_reset(fcntl(from, F_GETPIPE_SZ) < 0 ? from : to);
    return REAL(splice)(from, from_offset, to, to_offset, shorten(size, COUNTER_SHORT_WRITES),
                        flags);
}
