/* What ops have in common on both back ends: pinning, metrics and waking. */
#include "sched/ring.h"

#include "base/memory.h"
#include "sched/backend/epoll.h"
#include "sched/backend/multishot.h"
#include "sched/backend/uring.h"
#include "sched/internal.h"

#include <assert.h>

enum {
    TIMED_ONE_IN = 61, /* a prime, so that no cycle of ops hides a kind from the samples */
    STARTED_SHIFT = 8, /* `started` wraps after 18 minutes */
};

struct ring {
    struct uring *uring; /* it has one of these two */
    struct epoll_ring *epoll;
    unsigned until_timed;
    uint64_t started, completed; /* counts of ops */
    struct metric *ops[IO_KIND_COUNT], *durations[IO_KIND_COUNT];
};

static enum io_backend backend = IO_BACKEND_URING;

void ring_choose(enum io_backend chosen)
{
    backend = chosen;
}

const char *io_backend(void)
{
    return io_backend_names[backend];
}

static int open_backend(struct ring *ring, int wake_fd, struct problem *problem)
{
    if (backend == IO_BACKEND_URING) {
        int result = uring_open(&ring->uring, wake_fd);
        return result < 0 ? uring_diagnose(result, problem) : 0;
    }
    int result = epoll_ring_open(&ring->epoll, wake_fd);
    return result < 0 ? problem_set(problem, result, "cannot set up epoll: %s", error_text(result))
                      : 0;
}

int ring_open(struct ring **opened, int wake_fd, struct problem *problem)
{
    struct ring *ring = *opened = must(memory_exclusive(sizeof *ring));
    for (enum io_kind kind = 0; kind < IO_KIND_COUNT; kind++) {
        ring->ops[kind] = METRIC_OPEN(METRIC_IO_OPS, io_kind_name(kind));
        ring->durations[kind] = METRIC_OPEN(METRIC_IO_OP_DURATION, io_kind_name(kind));
    }
    return open_backend(ring, wake_fd, problem);
}

void ring_close(struct ring *ring)
{
    if (!ring)
        return;
    if (ring->uring)
        uring_close(ring->uring);
    if (ring->epoll)
        epoll_ring_close(ring->epoll);
    for (enum io_kind kind = 0; kind < IO_KIND_COUNT; kind++) {
        metric_close(ring->ops[kind]);
        metric_close(ring->durations[kind]);
    }
    free(ring);
}

void ring_enter(struct ring *ring, enum ring_entry entry, uint64_t alarm_ns)
{
    if (LIKELY(ring->uring))
        uring_enter(ring->uring, entry, alarm_ns);
    else
        epoll_ring_enter(ring->epoll, entry, alarm_ns);
}

void ring_reap(struct ring *ring, struct worker *worker)
{
    if (LIKELY(ring->uring))
        uring_reap(ring->uring, worker);
    else
        epoll_ring_reap(ring->epoll, worker);
}

bool ring_holds_more(const struct ring *ring)
{
    return LIKELY(ring->uring) ? uring_holds_more(ring->uring) : epoll_ring_holds_more(ring->epoll);
}

/* An op may start again as it completes, so the count of those that were pending sets the limit.
 * And the kernel's flag can stay set though no enter completes anything. */
void ring_reap_all(struct ring *ring, struct worker *worker)
{
    uint64_t limit = ring->started, before;
    do {
        before = ring->completed;
        ring_enter(ring, RING_POLL, NEVER);
        ring_reap(ring, worker);
    } while (ring_holds_more(ring) && ring->completed > before && ring->completed < limit);
}

static uint32_t clock_sample(const struct worker *worker)
{
    return (uint32_t)(worker->now_ns >> STARTED_SHIFT) | 1;
}

/* Gives the ring that is to carry the op out. */
static struct ring *start(struct io_op *op, enum io_kind kind, int fd)
{
    struct worker *worker = worker_self();
    struct ring *ring = worker->ring;
    assert(!io_is_pending(op));
    ring->started++;
    op->strand = worker->strand;
    op->kind = kind;
    op->fd = fd;
    op->started = 0;
    if (ring->until_timed-- == 0 || kind == IO_ACCEPT || kind == IO_CONNECT) {
        ring->until_timed = MIN(ring->until_timed, TIMED_ONE_IN - 1);
        op->started = clock_sample(worker);
    }
    strand_pin(op->strand);
    return ring;
}

void io_start_recv(struct io_op *op, int fd, enum io_expectation expectation)
{
    struct ring *ring = start(op, IO_RECV, fd);
    if (LIKELY(ring->uring))
        multishot_recv(ring->uring, op, expectation);
    else
        epoll_ring_start(ring->epoll, op, (struct io_call){.expectation = expectation});
}

void io_start_send(struct io_op *op, int fd, struct slice bytes)
{
    struct ring *ring = start(op, IO_SEND, fd);
    bytes.size = MIN(bytes.size, INT32_MAX);
    if (LIKELY(ring->uring))
        uring_send(ring->uring, op, bytes);
    else
        epoll_ring_start(ring->epoll, op, (struct io_call){.bytes = bytes});
}

void io_start_poll(struct io_op *op, int fd, unsigned events)
{
    struct ring *ring = start(op, IO_POLL, fd);
    if (LIKELY(ring->uring))
        uring_poll(ring->uring, op, events);
    else
        epoll_ring_start(ring->epoll, op, (struct io_call){.events = events});
}

void ring_start_accept(struct io_op *op, int fd, struct sockaddr *address, socklen_t *size)
{
    struct ring *ring = start(op, IO_ACCEPT, fd);
    if (LIKELY(ring->uring))
        uring_accept(ring->uring, op, address, size);
    else
        epoll_ring_start(ring->epoll, op, (struct io_call){.accept = {address, size}});
}

void ring_start_connect(struct io_op *op, int fd, const struct sockaddr *address, socklen_t size)
{
    struct ring *ring = start(op, IO_CONNECT, fd);
    if (LIKELY(ring->uring))
        uring_connect(ring->uring, op, address, size);
    else
        epoll_ring_start(ring->epoll, op, (struct io_call){.connect = {address, size}});
}

void ring_cancel(struct io_op *op)
{
    struct ring *ring = worker_self()->ring;
    if (op->kind == IO_RECV && op->call.multishot)
        multishot_cancel(op);
    else if (LIKELY(ring->uring))
        uring_cancel(ring->uring, op);
    else
        epoll_ring_cancel(ring->epoll, op);
}

bool io_attach(struct io_op *op)
{
    return !op->call.multishot || multishot_attach(op->call.multishot, worker_self()->ring->uring);
}

static void count(struct ring *ring, enum io_kind kind, int result)
{
    metric_count(ring->ops[kind], result >= 0            ? IO_RESULT_OK
                                  : result == -ECANCELED ? IO_RESULT_CANCELLED
                                                         : IO_RESULT_ERROR);
}

/* -ETIMEDOUT is kept for the scope's deadline. */
static int rename_timeout(int result)
{
    return result == -ETIMEDOUT ? -ETIME : result;
}

static int conclude_call(enum io_kind kind, ssize_t returned)
{
    int result = returned < 0 ? rename_timeout(last_error()) : (int)returned;
    if (result != -EAGAIN)
        count(worker_self()->ring, kind, result);
    return result;
}

int io_recv_now(int fd, struct buffer *buffer)
{
    ssize_t size =
        recv(fd, buffer->data + buffer->end, buffer->capacity - buffer->end, MSG_DONTWAIT);
    if (size > 0)
        buffer->end += (uint32_t)size;
    return conclude_call(IO_RECV, size);
}

int io_send_now(int fd, struct slice first, struct slice second, int flags)
{
    struct iovec parts[] = {{(void *)first.data, first.size}, {(void *)second.data, second.size}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = second.size > 0 ? 2 : 1};
    return conclude_call(IO_SEND, sendmsg(fd, &message, flags | MSG_DONTWAIT | MSG_NOSIGNAL));
}

static void measure(struct ring *ring, const struct worker *worker, const struct io_op *op)
{
    count(ring, op->kind, op->result);
    if (op->started)
        metric_observe(ring->durations[op->kind], (uint64_t)(clock_sample(worker) - op->started)
                                                      << STARTED_SHIFT);
}

void ring_complete(struct worker *worker, struct io_op *op, int result)
{
    worker->ring->completed++;
    worker->strand = op->strand;
    strand_unpin(op->strand);
    op->strand = NULL;
    op->result = rename_timeout(result);
    measure(worker->ring, worker, op);
    condition_broadcast(&op->waiters);
    if (op->completed)
        op->completed(op);
}
