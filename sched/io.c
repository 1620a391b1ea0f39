/* Waiting for ops. ring.c starts and completes them. */
#include "sched/io.h"

#include "sched/ring.h"
#include "sched/scope.h"

#include <poll.h>

/* A cancel can miss an op that the kernel is just retrying. */
#define CANCEL_AGAIN_NS (50 * MILLISECOND)

const char *io_kind_name(enum io_kind kind)
{
    static const char *const names[IO_KIND_COUNT] = {
        [IO_ACCEPT] = "accept", [IO_CONNECT] = "connect", [IO_RECV] = "recv",
        [IO_SEND] = "send",     [IO_POLL] = "poll",
    };
    return names[kind];
}

int io_wait(struct io_op *op, uint64_t until_ns)
{
    while (io_is_pending(op))
        TRY(condition_wait(&op->waiters, io_kind_name(op->kind), until_ns));
    return 0;
}

void io_abort(struct io_op *op)
{
    if (!io_is_pending(op))
        return;
    SHIELD(reaping);
    while (io_is_pending(op)) {
        ring_cancel(op);
        if (io_is_pending(op))
            IGNORE(condition_wait(&op->waiters, "cancel", fiber_after(CANCEL_AGAIN_NS)));
    }
}

/* An op that beat its cancel keeps its result: it may be a descriptor. */
static int finish(struct io_op *op, uint64_t until_ns)
{
    int waited = io_wait(op, until_ns);
    io_abort(op);
    return waited < 0 && op->result < 0 ? waited : op->result;
}

static int accept_once(int fd, struct sockaddr *address, socklen_t *size)
{
    struct io_op op = {0};
    TRY(scope_check());
    ring_start_accept(&op, fd, address, size);
    return finish(&op, NEVER);
}

/* A process on epoll that shares the listener has made it non-blocking, and some kernels' rings
 * then do not wait. */
int io_accept(int fd, struct sockaddr *address, socklen_t *size)
{
    int result;
    while ((result = accept_once(fd, address, size)) == -EAGAIN)
        TRY(io_poll(fd, POLLIN, NEVER));
    return result;
}

int io_connect(int fd, const struct sockaddr *address, socklen_t size, uint64_t until_ns)
{
    struct io_op op = {0};
    TRY(scope_check());
    ring_start_connect(&op, fd, address, size);
    return finish(&op, until_ns);
}

int io_poll(int fd, unsigned events, uint64_t until_ns)
{
    struct io_op op = {0};
    TRY(scope_check());
    io_start_poll(&op, fd, events);
    return finish(&op, until_ns);
}
