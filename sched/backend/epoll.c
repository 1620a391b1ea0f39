/* A descriptor is armed for one event, and only while an op waits on it. So between ops it may be
 * closed, reused or taken to another worker: what stays behind in this epoll reports nothing. */
#include "sched/backend/epoll.h"

#include "base/memory.h"

#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/timerfd.h>
#include <unistd.h>

enum { EVENTS_A_PASS = 256, FEWEST_DESCRIPTORS = 256 };

struct queue {
    struct io_op *first, *last;
};

/* A pending op is in exactly one of `started`, `waiting` and `finished`. */
struct epoll_ring {
    int epoll, wake_fd;
    int alarm; /* a timerfd, since the kernel lets a timeout of epoll's own run 0.1% late */
    uint64_t alarm_ns;
    bool holds_more; /* the last wait had no room for further events */
    struct queue started, finished;
    struct io_op **waiting; /* a chain for each descriptor */
    size_t descriptors;
};

static void enqueue(struct queue *queue, struct io_op *op)
{
    op->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = op;
    queue->last = op;
}

static struct io_op *dequeue(struct queue *queue)
{
    struct io_op *op = queue->first;
    if (op)
        queue->first = op->next;
    return op;
}

static int outcome(ssize_t returned)
{
    return returned < 0 ? last_error() : (int)returned;
}

static int control(struct epoll_ring *ring, int action, int fd, unsigned events)
{
    struct epoll_event event = {.events = events, .data.fd = fd};
    return outcome(epoll_ctl(ring->epoll, action, fd, &event));
}

int epoll_ring_open(struct epoll_ring **opened, int wake_fd)
{
    struct epoll_ring *ring = *opened = must(memory_exclusive(sizeof *ring));
    ring->wake_fd = wake_fd;
    ring->alarm_ns = NEVER;
    ring->epoll = outcome(epoll_create1(EPOLL_CLOEXEC));
    ring->alarm = outcome(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC));
    TRY(ring->epoll);
    TRY(ring->alarm);
    /* Each ring and each expiry is an edge, so neither of the two is ever read. */
    TRY(control(ring, EPOLL_CTL_ADD, wake_fd, EPOLLIN | EPOLLET));
    return control(ring, EPOLL_CTL_ADD, ring->alarm, EPOLLIN | EPOLLET);
}

void epoll_ring_close(struct epoll_ring *ring)
{
    if (ring->epoll >= 0)
        close(ring->epoll);
    if (ring->alarm >= 0)
        close(ring->alarm);
    free(ring->waiting);
    free(ring);
}

static int try_recv(struct io_op *op)
{
    struct buffer *buffer = op->buffer ?: buffer_take(BUFFER_SMALL);
    if (!buffer)
        return -ENOMEM;
    size_t size =
        op->call.expectation == IO_EXPECT_HEAD ? IO_HEAD_SIZE : buffer->capacity - buffer->end;
    int result = outcome(recv(op->fd, buffer->data + buffer->end, size, MSG_DONTWAIT));
    if (result > 0)
        buffer->end += (uint32_t)result;
    if (result > 0)
        op->buffer = buffer;
    else if (!op->buffer)
        buffer_give(&buffer);
    return result;
}

/* Asked again, connect tells how the first call has fared. */
static int try_connect(const struct io_op *op)
{
    int result = outcome(connect(op->fd, op->call.connect.address, op->call.connect.size));
    return result == -EINPROGRESS || result == -EALREADY ? -EAGAIN : result;
}

/* Returns the op's result, or -EAGAIN. `events` are those that epoll has reported, if any. */
static int try_call(struct io_op *op, unsigned events)
{
    const struct io_call *call = &op->call;
    switch (op->kind) {
    case IO_RECV:
        return try_recv(op);
    case IO_SEND:
        return outcome(
            send(op->fd, call->bytes.data, call->bytes.size, MSG_DONTWAIT | MSG_NOSIGNAL));
    case IO_ACCEPT:
        return outcome(accept4(op->fd, call->accept.address, call->accept.size, SOCK_CLOEXEC));
    case IO_CONNECT:
        return try_connect(op);
    default:
        return events ? (int)events : -EAGAIN;
    }
}

/* The bits of poll(2) and of epoll are the same. */
static unsigned awaited_events(const struct io_op *op)
{
    unsigned own = op->kind == IO_POLL                            ? op->call.events
                   : op->kind == IO_RECV || op->kind == IO_ACCEPT ? EPOLLIN
                                                                  : EPOLLOUT;
    return own | EPOLLERR | EPOLLHUP;
}

static void finish(struct epoll_ring *ring, struct io_op *op, int result)
{
    op->result = result;
    enqueue(&ring->finished, op);
}

/* Whether this epoll knows the descriptor is not ours to remember: a close would make it forget. */
static int arm(struct epoll_ring *ring, int fd)
{
    unsigned events = EPOLLONESHOT;
    for (const struct io_op *op = ring->waiting[fd]; op; op = op->next)
        events |= awaited_events(op);
    int result = control(ring, EPOLL_CTL_MOD, fd, events);
    return result == -ENOENT ? control(ring, EPOLL_CTL_ADD, fd, events) : result;
}

static void arm_or_fail(struct epoll_ring *ring, int fd)
{
    int result = arm(ring, fd);
    for (struct io_op *op; result < 0 && (op = ring->waiting[fd]);) {
        ring->waiting[fd] = op->next;
        /* epoll refuses a plain file, which to poll(2) is always ready. */
        bool is_ready = result == -EPERM && op->kind == IO_POLL;
        finish(ring, op, is_ready ? (int)op->call.events : result);
    }
}

static int make_room(struct epoll_ring *ring, int fd)
{
    if (fd < 0)
        return -EBADF;
    if ((size_t)fd < ring->descriptors)
        return 0;
    size_t count = 2 * (size_t)fd + FEWEST_DESCRIPTORS;
    struct io_op **waiting = reallocarray(ring->waiting, count, sizeof(struct io_op *));
    if (!waiting)
        return -ENOMEM;
    while (ring->descriptors < count)
        waiting[ring->descriptors++] = NULL;
    ring->waiting = waiting;
    return 0;
}

static void await_readiness(struct epoll_ring *ring, struct io_op *op)
{
    int result = op->cancelled ? -ECANCELED : make_room(ring, op->fd);
    if (result < 0) {
        finish(ring, op, result);
        return;
    }
    op->next = ring->waiting[op->fd];
    ring->waiting[op->fd] = op;
    arm_or_fail(ring, op->fd);
}

/* As in a ring, an op that was cancelled before this still has its one try. */
static void submit(struct epoll_ring *ring, struct io_op *op)
{
    if (op->kind == IO_ACCEPT || op->kind == IO_CONNECT)
        ioctl(op->fd, FIONBIO, &(int){1});
    bool waits_first = op->kind == IO_RECV && op->call.expectation != IO_EXPECT_READY;
    int result = waits_first && !op->cancelled ? -EAGAIN : try_call(op, 0);
    if (result == -EAGAIN)
        await_readiness(ring, op);
    else
        finish(ring, op, result);
}

static void serve_ready(struct epoll_ring *ring, int fd, unsigned events)
{
    for (struct io_op **at = &ring->waiting[fd], *op; (op = *at);) {
        unsigned own = events & awaited_events(op);
        int result = own ? try_call(op, own) : -EAGAIN;
        if (result == -EAGAIN) {
            at = &op->next;
        } else {
            *at = op->next;
            finish(ring, op, result);
        }
    }
    if (ring->waiting[fd])
        arm_or_fail(ring, fd);
}

/* It stays armed across sleeps, and moves only to an earlier time. Zero would disarm it. */
static void arm_alarm(struct epoll_ring *ring, uint64_t alarm_ns)
{
    struct itimerspec setting = {
        .it_value = {(time_t)(alarm_ns / SECOND), (long)(alarm_ns % SECOND) | 1}};
    timerfd_settime(ring->alarm, TFD_TIMER_ABSTIME, &setting, NULL);
    ring->alarm_ns = alarm_ns;
}

void epoll_ring_enter(struct epoll_ring *ring, enum ring_entry entry, uint64_t alarm_ns)
{
    for (struct io_op *op; (op = dequeue(&ring->started));)
        submit(ring, op);
    bool sleeps = entry == RING_SLEEP && !ring->finished.first;
    if (sleeps && alarm_ns < ring->alarm_ns)
        arm_alarm(ring, alarm_ns);

    struct epoll_event events[EVENTS_A_PASS];
    int count = epoll_wait(ring->epoll, events, EVENTS_A_PASS, sleeps ? -1 : 0);
    ring->holds_more = count == EVENTS_A_PASS;
    for (int i = 0; i < count; i++) {
        int fd = events[i].data.fd;
        if (fd == ring->alarm)
            ring->alarm_ns = NEVER;
        else if (fd != ring->wake_fd)
            serve_ready(ring, fd, events[i].events);
    }
}

void epoll_ring_reap(struct epoll_ring *ring, struct worker *worker)
{
    for (struct io_op *op; (op = dequeue(&ring->finished));)
        ring_complete(worker, op, op->result);
}

bool epoll_ring_holds_more(const struct epoll_ring *ring)
{
    return ring->holds_more;
}

void epoll_ring_start(struct epoll_ring *ring, struct io_op *op, struct io_call call)
{
    op->call = call;
    op->cancelled = false;
    enqueue(&ring->started, op);
}

void epoll_ring_cancel(struct epoll_ring *ring, struct io_op *op)
{
    op->cancelled = true;
    if ((size_t)op->fd >= ring->descriptors)
        return;
    struct io_op **at = &ring->waiting[op->fd];
    while (*at && *at != op)
        at = &(*at)->next;
    if (!*at)
        return;
    *at = op->next;
    finish(ring, op, -ECANCELED);
    if (!ring->waiting[op->fd])
        control(ring, EPOLL_CTL_DEL, op->fd, 0);
}
