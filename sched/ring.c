#include "sched/ring.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/thread.h"
#include "sched/worker.h"

#include <assert.h>
#include <liburing.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    SUBMISSION_ENTRIES = 512,
    FEWEST_SUBMISSION_ENTRIES = 32,
    COMPLETIONS_A_SUBMISSION = 8,
    PROVIDED_BUFFERS = 256,
    PROVIDED_SIZE = PROVIDED_BUFFERS * sizeof(struct io_uring_buf),
    TIMED_ONE_IN = 61, /* a prime, so that no cycle of ops hides a kind from the samples */
    STARTED_SHIFT = 8, /* `started` wraps after 18 minutes */
};

/* The user data of entries that are not ops. */
enum { TAG_IGNORED, TAG_DOORBELL, TAG_ALARM };

struct ring {
    struct io_uring uring;
    unsigned until_timed;
    int doorbell;
    bool doorbell_armed;
    uint64_t alarm_ns;
    struct __kernel_timespec alarm;
    struct metric *ops[IO_KIND_COUNT], *durations[IO_KIND_COUNT];
    /* The buffers that the kernel picks from. One that it fills goes to the op, and another takes
     * its place: so a connection that holds on to one takes nothing from the others. */
    struct io_uring_buf_ring *provided_ring;
    struct buffer *provided[PROVIDED_BUFFERS];
};

const char *io_backend(void)
{
    return "uring";
}

static void check_entered(int result)
{
    if (LIKELY(result >= 0) || result == -EINTR || result == -EAGAIN || result == -EBUSY)
        return;
    struct problem problem;
    ring_explain(result, &problem);
    log_error("%s", problem.text);
    _exit(1);
}

static struct io_uring_sqe *next_entry(struct ring *ring)
{
    struct io_uring_sqe *entry;
    while (UNLIKELY(!(entry = io_uring_get_sqe(&ring->uring))))
        check_entered(io_uring_submit(&ring->uring));
    return entry;
}

static void provide(struct ring *ring, unsigned short id, struct buffer *buffer)
{
    ring->provided[id] = buffer;
    io_uring_buf_ring_add(ring->provided_ring, buffer->data, buffer->capacity, id,
                          PROVIDED_BUFFERS - 1, 0);
    io_uring_buf_ring_advance(ring->provided_ring, 1);
}

static int provide_buffers(struct ring *ring)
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
                     IORING_SETUP_SUBMIT_ALL | IORING_SETUP_CQSIZE,
            .cq_entries = entries * COMPLETIONS_A_SUBMISSION,
        };
        result = io_uring_queue_init_params(entries, uring, &params);
    }
    return result;
}

int ring_open(struct ring **opened, int doorbell, struct problem *problem)
{
    struct ring *ring = must(memory_exclusive(sizeof *ring));
    int result = make_ring(&ring->uring);
    if (result < 0) {
        free(ring);
        return ring_explain(result, problem);
    }
    *opened = ring;
    ring->doorbell = doorbell;
    ring->alarm_ns = NEVER;
    for (enum io_kind kind = 0; kind < IO_KIND_COUNT; kind++) {
        ring->ops[kind] = METRIC_OPEN(METRIC_IO_OPS, io_kind_name(kind));
        ring->durations[kind] = METRIC_OPEN(METRIC_IO_OP_DURATION, io_kind_name(kind));
    }
    io_uring_register_ring_fd(&ring->uring);
    result = provide_buffers(ring);
    return result < 0 ? ring_explain(result, problem) : 0;
}

void ring_close(struct ring *ring)
{
    if (!ring)
        return;
    io_uring_queue_exit(&ring->uring);
    if (ring->provided_ring)
        munmap(ring->provided_ring, PROVIDED_SIZE);
    for (unsigned id = 0; id < PROVIDED_BUFFERS; id++)
        buffer_give(&ring->provided[id]);
    for (enum io_kind kind = 0; kind < IO_KIND_COUNT; kind++) {
        metric_close(ring->ops[kind]);
        metric_close(ring->durations[kind]);
    }
    free(ring);
}

/* A poll and not a read, so that the kernel holds no memory of ours when the ring is closed. */
static void arm_doorbell(struct ring *ring)
{
    struct io_uring_sqe *entry = next_entry(ring);
    io_uring_prep_poll_add(entry, ring->doorbell, POLLIN);
    entry->user_data = TAG_DOORBELL;
    ring->doorbell_armed = true;
}

/* One timeout stays armed across sleeps, and moves only to an earlier time. A timeout on each enter
 * would start and cancel a kernel timer each time. */
static void arm_alarm(struct ring *ring, uint64_t alarm_ns)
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

void ring_enter(struct ring *ring, enum ring_entry entry, uint64_t alarm_ns)
{
    if (entry == RING_POLL) {
        check_entered(io_uring_submit_and_get_events(&ring->uring));
        return;
    }
    if (!ring->doorbell_armed)
        arm_doorbell(ring);
    if (alarm_ns < ring->alarm_ns)
        arm_alarm(ring, alarm_ns);
    check_entered(io_uring_submit_and_wait(&ring->uring, 1));
}

static uint32_t clock_sample(const struct worker *worker)
{
    return (uint32_t)(worker->now_ns >> STARTED_SHIFT) | 1;
}

/* Gives the entry for the caller to prepare. Preparing leaves its user data alone. */
static struct io_uring_sqe *start(struct io_op *op, enum io_kind kind, int fd)
{
    struct worker *worker = worker_self();
    struct ring *ring = worker->ring;
    assert(!io_is_pending(op));
    op->strand = worker->strand;
    op->kind = kind;
    op->fd = fd;
    op->started = 0;
    if (ring->until_timed-- == 0 || kind == IO_ACCEPT || kind == IO_CONNECT) {
        ring->until_timed = MIN(ring->until_timed, TIMED_ONE_IN - 1);
        op->started = clock_sample(worker);
    }
    strand_pin(op->strand);

    struct io_uring_sqe *entry = next_entry(ring);
    io_uring_sqe_set_data(entry, op);
    return entry;
}

void io_start_recv(struct io_op *op, int fd, enum io_expectation expectation)
{
    struct io_uring_sqe *entry = start(op, IO_RECV, fd);
    struct buffer *buffer = op->buffer;
    if (buffer) {
        io_uring_prep_recv(entry, fd, buffer->data + buffer->end, buffer->capacity - buffer->end,
                           0);
    } else {
        io_uring_prep_recv(entry, fd, NULL, BUFFER_SMALL, 0);
        entry->flags |= IOSQE_BUFFER_SELECT;
        entry->buf_group = 0;
    }
    if (expectation == IO_EXPECT_WAIT)
        entry->ioprio |= IORING_RECVSEND_POLL_FIRST;
}

void io_start_send(struct io_op *op, int fd, struct slice bytes)
{
    io_uring_prep_send(start(op, IO_SEND, fd), fd, bytes.data, MIN(bytes.size, INT32_MAX),
                       MSG_NOSIGNAL);
}

void io_start_poll(struct io_op *op, int fd, unsigned events)
{
    io_uring_prep_poll_add(start(op, IO_POLL, fd), fd, events);
}

void ring_start_accept(struct io_op *op, int fd, struct sockaddr *address, socklen_t *size)
{
    io_uring_prep_accept(start(op, IO_ACCEPT, fd), fd, address, size, SOCK_CLOEXEC);
}

void ring_start_connect(struct io_op *op, int fd, const struct sockaddr *address, socklen_t size)
{
    io_uring_prep_connect(start(op, IO_CONNECT, fd), fd, address, size);
}

void ring_cancel(struct io_op *op)
{
    struct io_uring_sqe *entry = next_entry(worker_self()->ring);
    io_uring_prep_cancel(entry, op, 0);
    entry->flags |= IOSQE_CQE_SKIP_SUCCESS;
    entry->user_data = TAG_IGNORED;
}

static void claim_provided(struct ring *ring, struct io_op *op, unsigned short id)
{
    struct buffer *replacement = op->result > 0 ? buffer_take(BUFFER_SMALL) : NULL;
    if (replacement)
        op->buffer = ring->provided[id];
    else if (op->result > 0)
        op->result = -ENOMEM;
    provide(ring, id, replacement ? replacement : ring->provided[id]);
}

/* Returns false if the op had to start again. */
static bool finish_recv(struct ring *ring, struct io_op *op, unsigned flags)
{
    if (flags & IORING_CQE_F_BUFFER)
        claim_provided(ring, op, (unsigned short)(flags >> IORING_CQE_BUFFER_SHIFT));
    if (op->result > 0)
        op->buffer->end += (uint32_t)op->result;
    if (LIKELY(op->result != -ENOBUFS) || op->buffer)
        return true;
    /* More sockets had bytes at once than there are provided buffers. */
    op->buffer = buffer_take(BUFFER_SMALL);
    if (op->buffer)
        io_start_recv(op, op->fd, IO_EXPECT_READY);
    return !op->buffer;
}

static void measure(struct ring *ring, const struct worker *worker, const struct io_op *op)
{
    metric_count(ring->ops[op->kind], op->result >= 0            ? IO_RESULT_OK
                                      : op->result == -ECANCELED ? IO_RESULT_CANCELLED
                                                                 : IO_RESULT_ERROR);
    if (op->started)
        metric_observe(ring->durations[op->kind], (uint64_t)(clock_sample(worker) - op->started)
                                                      << STARTED_SHIFT);
}

static void complete(struct ring *ring, struct worker *worker, struct io_op *op,
                     const struct io_uring_cqe *completion)
{
    worker->strand = op->strand;
    strand_unpin(op->strand);
    op->strand = NULL;
    /* -ETIMEDOUT is kept for the scope's deadline. */
    op->result = completion->res == -ETIMEDOUT ? -ETIME : completion->res;
    if (op->kind == IO_RECV && !finish_recv(ring, op, completion->flags))
        return;
    measure(ring, worker, op);
    condition_broadcast(&op->waiters);
    if (op->completed)
        op->completed(op);
}

void ring_reap(struct ring *ring, struct worker *worker)
{
    struct io_uring_cqe *completion;
    unsigned head, count = 0;
    io_uring_for_each_cqe(&ring->uring, head, completion) {
        count++;
        if (LIKELY(completion->user_data > TAG_ALARM)) {
            complete(ring, worker, io_uring_cqe_get_data(completion), completion);
        } else if (completion->user_data == TAG_ALARM) {
            ring->alarm_ns = NEVER;
        } else if (completion->user_data == TAG_DOORBELL) {
            IGNORE(read(ring->doorbell, &(uint64_t){0}, sizeof(uint64_t)));
            ring->doorbell_armed = false;
        }
    }
    io_uring_cq_advance(&ring->uring, count);
}
