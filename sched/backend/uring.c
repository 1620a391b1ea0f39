#include "sched/backend/uring.h"

#include "base/log.h"
#include "base/memory.h"
#include "sched/backend/multishot.h"

#include <liburing.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    SUBMISSION_ENTRIES = 512,
    FEWEST_SUBMISSION_ENTRIES = 32,
    COMPLETIONS_A_SUBMISSION = 8,
    PROVIDED_BUFFERS = 64, /* used in turn, so more of them would not stay in the CPU's cache */
    PROVIDED_SIZE = PROVIDED_BUFFERS * sizeof(struct io_uring_buf),
};

/* The user data of entries that are not ops. */
enum { TAG_IGNORED, TAG_WAKE_FD, TAG_ALARM };

/* The user data of a multishot is its address plus this. */
enum { MULTISHOT_MARK = 1 };

/* Linux 6.10, which older headers lack. */
#ifndef IORING_ACCEPT_POLL_FIRST
#define IORING_ACCEPT_POLL_FIRST (1U << 2)
#define IORING_FEAT_RECVSEND_BUNDLE (1U << 14)
#endif

/* Linux 6.15. */
#ifndef IORING_FEAT_NO_IOWAIT
#define IORING_ENTER_NO_IOWAIT (1U << 7)
#define IORING_FEAT_NO_IOWAIT (1U << 17)
#endif

struct uring {
    struct io_uring uring;
    unsigned sleep_flags;
    int wake_fd;
    bool wake_fd_armed;
    uint64_t alarm_ns;
    struct __kernel_timespec alarm;
    struct list multishots;
    /* The buffers that the kernel picks from. One that it fills goes to the op, and another takes
     * its place: so a connection that holds on to one takes nothing from the others. */
    struct io_uring_buf_ring *provided_ring;
    struct buffer *provided[PROVIDED_BUFFERS];
};

static void check_entered(int result)
{
    if (LIKELY(result >= 0) || result == -EINTR || result == -EAGAIN || result == -EBUSY)
        return;
    struct problem problem;
    uring_diagnose(result, &problem);
    log_error("%s", problem.text);
    _exit(1);
}

void uring_submit(struct uring *ring)
{
    check_entered(io_uring_submit(&ring->uring));
}

static struct io_uring_sqe *next_entry(struct uring *ring)
{
    struct io_uring_sqe *entry;
    while (UNLIKELY(!(entry = io_uring_get_sqe(&ring->uring))))
        uring_submit(ring);
    return entry;
}

static void provide(struct uring *ring, unsigned short id, struct buffer *buffer)
{
    ring->provided[id] = buffer;
    io_uring_buf_ring_add(ring->provided_ring, buffer->data, buffer->capacity, id,
                          PROVIDED_BUFFERS - 1, 0);
    io_uring_buf_ring_advance(ring->provided_ring, 1);
}

static int provide_buffers(struct uring *ring)
{
    void *memory =
        mmap(NULL, PROVIDED_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return -ENOMEM;
    ring->provided_ring = memory;
    struct io_uring_buf_reg registration = {.ring_addr = (uintptr_t)memory,
                                            .ring_entries = PROVIDED_BUFFERS};
    TRY(io_uring_register_buf_ring(&ring->uring, &registration, 0));
    for (unsigned id = 0; id < PROVIDED_BUFFERS; id++)
        provide(ring, (unsigned short)id, must(buffer_take(BUFFER_SMALL)));
    return 0;
}

/* Some kernels charge rings to the limit on locked memory. A small ring is only a little slower. */
static int make_ring(struct io_uring *uring)
{
    int result = -ENOMEM;
    for (unsigned entries = SUBMISSION_ENTRIES;
         result == -ENOMEM && entries >= FEWEST_SUBMISSION_ENTRIES; entries /= 4) {
        struct io_uring_params params = {
            .flags = IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN |
                     IORING_SETUP_TASKRUN_FLAG | IORING_SETUP_SUBMIT_ALL | IORING_SETUP_CQSIZE,
            .cq_entries = entries * COMPLETIONS_A_SUBMISSION,
        };
        result = io_uring_queue_init_params(entries, uring, &params);
    }
    return result;
}

int uring_open(struct uring **opened, int wake_fd)
{
    struct io_uring uring;
    TRY(make_ring(&uring));
    struct uring *ring = *opened = must(memory_exclusive(sizeof *ring));
    ring->uring = uring;
    ring->wake_fd = wake_fd;
    ring->alarm_ns = NEVER;
    /* A filter may allow a ring to be made, and not to be entered. */
    TRY(io_uring_get_events(&ring->uring));
    ring->sleep_flags = IORING_ENTER_GETEVENTS;
    if (io_uring_register_ring_fd(&ring->uring) == 1)
        ring->sleep_flags |= IORING_ENTER_REGISTERED_RING;
    if (ring->uring.features & IORING_FEAT_NO_IOWAIT)
        ring->sleep_flags |= IORING_ENTER_NO_IOWAIT;
    return provide_buffers(ring);
}

void uring_close(struct uring *ring)
{
    io_uring_queue_exit(&ring->uring);
    while (!list_is_empty(&ring->multishots))
        multishot_abandon(CONTAINER_OF(ring->multishots.first, struct multishot, in_ring));
    if (ring->provided_ring)
        munmap(ring->provided_ring, PROVIDED_SIZE);
    for (unsigned id = 0; id < PROVIDED_BUFFERS; id++)
        buffer_give(&ring->provided[id]);
    free(ring);
}

/* A poll and not a read, so that the kernel holds no memory of ours when the ring is closed. */
static void arm_wake_fd(struct uring *ring)
{
    struct io_uring_sqe *entry = next_entry(ring);
    io_uring_prep_poll_add(entry, ring->wake_fd, POLLIN);
    entry->user_data = TAG_WAKE_FD;
    ring->wake_fd_armed = true;
}

/* One timeout stays armed across sleeps, and moves only to an earlier time. A timeout on each enter
 * would start and cancel a kernel timer each time. */
static void arm_alarm(struct uring *ring, uint64_t alarm_ns)
{
    struct io_uring_sqe *entry = next_entry(ring);
    ring->alarm =
        (struct __kernel_timespec){(long long)(alarm_ns / SECOND), (long long)(alarm_ns % SECOND)};
    if (ring->alarm_ns == NEVER) {
        io_uring_prep_timeout(entry, &ring->alarm, 0, IORING_TIMEOUT_ABS);
        entry->user_data = TAG_ALARM;
    } else {
        io_uring_prep_timeout_update(entry, &ring->alarm, TAG_ALARM, IORING_TIMEOUT_ABS);
        entry->flags |= IOSQE_CQE_SKIP_SUCCESS;
        entry->user_data = TAG_IGNORED;
    }
    ring->alarm_ns = alarm_ns;
}

/* io_uring_submit_and_wait, which before liburing 2.10 has no way to say that the wait is idle time
 * and not iowait. */
static int submit_and_sleep(struct uring *ring)
{
    struct io_uring_sq *queue = &ring->uring.sq;
    queue->sqe_head = queue->sqe_tail;
    io_uring_smp_store_release(queue->ktail, queue->sqe_tail);
    return io_uring_enter((unsigned)ring->uring.enter_ring_fd, io_uring_sq_ready(&ring->uring), 1,
                          ring->sleep_flags, NULL);
}

bool uring_holds_more(const struct uring *ring)
{
    return IO_URING_READ_ONCE(*ring->uring.sq.kflags) & (IORING_SQ_TASKRUN | IORING_SQ_CQ_OVERFLOW);
}

/* Since Linux 6.13 an enter completes only some twenty of the ops that are ready. Taking the rest
 * too waits for nothing, and lets more of a connection's responses share a send. */
static void gather(struct uring *ring)
{
    enum { FURTHER_ENTERS = 6 };
    for (unsigned count = 0;
         count < FURTHER_ENTERS && IO_URING_READ_ONCE(*ring->uring.sq.kflags) & IORING_SQ_TASKRUN;
         count++)
        check_entered(io_uring_get_events(&ring->uring));
}

void uring_enter(struct uring *ring, enum ring_entry entry, uint64_t alarm_ns)
{
    if (entry == RING_SLEEP && !ring->wake_fd_armed)
        arm_wake_fd(ring);
    if (entry == RING_SLEEP && alarm_ns < ring->alarm_ns)
        arm_alarm(ring, alarm_ns);
    check_entered(entry == RING_SLEEP ? submit_and_sleep(ring)
                                      : io_uring_submit_and_get_events(&ring->uring));
    gather(ring);
}

/* Gives the entry for the caller to prepare. Preparing leaves its user data alone. */
static struct io_uring_sqe *entry_for(struct uring *ring, struct io_op *op)
{
    struct io_uring_sqe *entry = next_entry(ring);
    io_uring_sqe_set_data(entry, op);
    return entry;
}

void uring_recv(struct uring *ring, struct io_op *op, enum io_expectation expectation)
{
    struct io_uring_sqe *entry = entry_for(ring, op);
    struct buffer *buffer = op->buffer;
    if (buffer) {
        io_uring_prep_recv(entry, op->fd, buffer->data + buffer->end,
                           buffer->capacity - buffer->end, 0);
    } else {
        io_uring_prep_recv(entry, op->fd, NULL,
                           expectation == IO_EXPECT_HEAD ? IO_HEAD_SIZE : BUFFER_SMALL, 0);
        entry->flags |= IOSQE_BUFFER_SELECT;
        entry->buf_group = 0;
    }
    if (expectation != IO_EXPECT_READY)
        entry->ioprio |= IORING_RECVSEND_POLL_FIRST;
}

void uring_open_multishot(struct uring *ring, struct multishot *multishot, int fd)
{
    struct io_uring_sqe *entry = next_entry(ring);
    io_uring_prep_recv_multishot(entry, fd, NULL, 0, 0);
    entry->ioprio |= IORING_RECVSEND_POLL_FIRST;
    entry->flags |= IOSQE_BUFFER_SELECT;
    entry->buf_group = 0;
    entry->user_data = (uintptr_t)multishot + MULTISHOT_MARK;
    list_push(&ring->multishots, &multishot->in_ring);
}

/* Left to wait for room by itself, a send to a peer that has half-closed would find its poll ending
 * at once (see take_poll_result), and the kernel would give it a thread to block on. */
static void queue_send(struct uring *ring, struct io_op *op)
{
    io_uring_prep_send(entry_for(ring, op), op->fd, op->call.bytes.data, op->call.bytes.size,
                       MSG_NOSIGNAL | MSG_DONTWAIT);
}

void uring_send(struct uring *ring, struct io_op *op, struct slice bytes)
{
    op->call.bytes = bytes;
    op->cancelled = false;
    queue_send(ring, op);
}

static unsigned awaited_events(const struct io_op *op)
{
    return op->kind == IO_SEND ? POLLOUT : op->call.events;
}

static void queue_poll(struct uring *ring, struct io_op *op)
{
    op->polls = true;
    op->result = 0;
    io_uring_prep_poll_add(entry_for(ring, op), op->fd, awaited_events(op));
}

void uring_poll(struct uring *ring, struct io_op *op, unsigned events)
{
    op->call.events = events;
    op->cancelled = false;
    queue_poll(ring, op);
}

/* An accept that finds nobody has made a socket and a file for nothing. The flag against that came
 * with bundles, and has no feature bit of its own. */
void uring_accept(struct uring *ring, struct io_op *op, struct sockaddr *address, socklen_t *size)
{
    struct io_uring_sqe *entry = entry_for(ring, op);
    io_uring_prep_accept(entry, op->fd, address, size, SOCK_CLOEXEC);
    if (ring->uring.features & IORING_FEAT_RECVSEND_BUNDLE)
        entry->ioprio |= IORING_ACCEPT_POLL_FIRST;
}

void uring_connect(struct uring *ring, struct io_op *op, const struct sockaddr *address,
                   socklen_t size)
{
    io_uring_prep_connect(entry_for(ring, op), op->fd, address, size);
}

static void cancel(struct uring *ring, uint64_t user_data)
{
    struct io_uring_sqe *entry = next_entry(ring);
    io_uring_prep_cancel64(entry, user_data, 0);
    entry->flags |= IOSQE_CQE_SKIP_SUCCESS;
    entry->user_data = TAG_IGNORED;
}

void uring_cancel(struct uring *ring, struct io_op *op)
{
    op->cancelled = true;
    cancel(ring, (uintptr_t)op);
}

void uring_close_multishot(struct uring *ring, struct multishot *multishot)
{
    cancel(ring, (uintptr_t)multishot + MULTISHOT_MARK);
}

/* Takes the buffer that the kernel has picked, if it has filled one. Returns the result. */
static int claim_provided(struct uring *ring, const struct io_uring_cqe *completion,
                          struct buffer **claimed)
{
    if (!(completion->flags & IORING_CQE_F_BUFFER))
        return completion->res;
    unsigned short id = (unsigned short)(completion->flags >> IORING_CQE_BUFFER_SHIFT);
    struct buffer *replacement = completion->res > 0 ? buffer_take(BUFFER_SMALL) : NULL;
    if (replacement)
        *claimed = ring->provided[id];
    provide(ring, id, replacement ? replacement : ring->provided[id]);
    return completion->res > 0 && !replacement ? -ENOMEM : completion->res;
}

/* The kernel adds POLLRDHUP to every poll, so once a peer has half-closed, each poll ends at once.
 * A multishot poll reports that once and then waits; it is cancelled when it has an answer.
 * Returns the events or a failure, or 0 while the poll goes on. */
static int take_poll_result(struct uring *ring, struct io_op *op,
                            const struct io_uring_cqe *completion)
{
    if (completion->res > 0)
        op->result |= completion->res & (int)(awaited_events(op) | POLLERR | POLLHUP | POLLNVAL);
    if (completion->flags & IORING_CQE_F_MORE) {
        if (op->result)
            cancel(ring, (uintptr_t)op);
        return 0;
    }
    if (op->result || completion->res < 0)
        return op->result ?: completion->res;
    if (op->cancelled)
        return -ECANCELED;
    io_uring_prep_poll_multishot(entry_for(ring, op), op->fd, awaited_events(op));
    return 0;
}

static void complete_poll(struct uring *ring, struct worker *worker, struct io_op *op,
                          const struct io_uring_cqe *completion)
{
    int result = take_poll_result(ring, op, completion);
    if (result == 0)
        return;
    op->polls = false;
    if (op->kind == IO_SEND && result > 0)
        queue_send(ring, op);
    else
        ring_complete(worker, op, result);
}

static void await_room(struct uring *ring, struct worker *worker, struct io_op *op)
{
    if (op->cancelled)
        ring_complete(worker, op, -ECANCELED);
    else
        queue_poll(ring, op);
}

static void complete(struct uring *ring, struct worker *worker, struct io_op *op,
                     const struct io_uring_cqe *completion)
{
    int result = claim_provided(ring, completion, &op->buffer);
    if (op->kind == IO_RECV && result > 0)
        op->buffer->end += (uint32_t)result;

    if (UNLIKELY(op->polls))
        complete_poll(ring, worker, op, completion);
    else if (UNLIKELY(result == -EAGAIN) && op->kind == IO_SEND)
        await_room(ring, worker, op);
    /* More sockets had bytes at once than there are provided buffers. */
    else if (UNLIKELY(result == -ENOBUFS) && op->kind == IO_RECV && !op->buffer &&
             (op->buffer = buffer_take(BUFFER_SMALL)))
        uring_recv(ring, op, IO_EXPECT_READY);
    else
        ring_complete(worker, op, result);
}

static void deliver(struct uring *ring, const struct io_uring_cqe *completion)
{
    struct multishot *multishot =
        (struct multishot *)((char *)io_uring_cqe_get_data(completion) - MULTISHOT_MARK);
    struct buffer *bytes = NULL;
    int result = claim_provided(ring, completion, &bytes);
    if (bytes)
        bytes->end = (uint32_t)result;
    multishot_deliver(multishot, result, bytes);
    if (UNLIKELY(!(completion->flags & IORING_CQE_F_MORE)))
        multishot_end(multishot);
}

void uring_reap(struct uring *ring, struct worker *worker)
{
    struct io_uring_cqe *completion;
    unsigned head, count = 0;
    io_uring_for_each_cqe(&ring->uring, head, completion) {
        count++;
        if (LIKELY(completion->user_data > TAG_ALARM)) {
            if (completion->user_data & MULTISHOT_MARK)
                deliver(ring, completion);
            else
                complete(ring, worker, io_uring_cqe_get_data(completion), completion);
        } else if (completion->user_data == TAG_ALARM) {
            ring->alarm_ns = NEVER;
        } else if (completion->user_data == TAG_WAKE_FD) {
            IGNORE(read(ring->wake_fd, &(uint64_t){0}, sizeof(uint64_t)));
            ring->wake_fd_armed = false;
        }
    }
    io_uring_cq_advance(&ring->uring, count);
}
