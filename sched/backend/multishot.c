#include "sched/backend/multishot.h"

#include "sched/backend/uring.h"
#include "sched/internal.h"

#include <stdlib.h>

enum {
    READS_BEFORE_FIRST_MULTISHOT =
        3, /* a connection that is used once or twice never pays for one */
    READS_BEFORE_NEXT_MULTISHOT = 16, /* small ones in a row */
};

enum { NO_ENDING = 1 };

static bool is_open(const struct multishot *multishot)
{
    return atomic_load_explicit(&multishot->owners, memory_order_acquire) == 2;
}

/* Returns whether the other owner still has it. */
static bool let_go(struct multishot *multishot)
{
    if (atomic_fetch_sub(&multishot->owners, 1) == 2)
        return true;
    buffer_give(&multishot->early);
    free(multishot);
    return false;
}

static void hold(struct multishot *multishot, struct strand *strand)
{
    multishot->holder = strand;
    list_push(&strand->multishots, &multishot->in_strand);
    strand_pin(strand);
}

static void detach(struct multishot *multishot)
{
    if (!multishot->holder)
        return;
    link_remove(&multishot->in_strand);
    strand_unpin(multishot->holder);
    multishot->holder = NULL;
}

void io_detach(struct io_op *op)
{
    if (op->call.multishot)
        detach(op->call.multishot);
}

static bool holds_input(const struct multishot *multishot)
{
    return multishot->early || multishot->ending != NO_ENDING;
}

bool io_holds_input(const struct io_op *op)
{
    return op->call.multishot && holds_input(op->call.multishot);
}

bool multishot_attach(struct multishot *multishot, struct uring *ring)
{
    if (is_open(multishot)) {
        if (multishot->ring != ring)
            return false;
        hold(multishot, strand_current());
    }
    return !holds_input(multishot);
}

/* Returns whether it has closed already. */
static bool request_close(struct multishot *multishot)
{
    if (!is_open(multishot))
        return true;
    if (!multishot->closing)
        uring_close_multishot(multishot->ring, multishot);
    multishot->closing = true;
    return false;
}

bool io_stop_multishot(struct io_op *op)
{
    if (op->reads_until_multishot)
        op->reads_until_multishot = READS_BEFORE_NEXT_MULTISHOT;
    return !op->call.multishot ||
           (request_close(op->call.multishot) && !holds_input(op->call.multishot));
}

static void complete(struct multishot *multishot, int result)
{
    struct io_op *op = multishot->pending;
    multishot->pending = NULL;
    ring_complete(worker_self(), op, result);
}

static void hand_over(struct multishot *multishot)
{
    int size = (int)buffer_size(multishot->early);
    if (size == 0)
        complete(multishot, multishot->ending);
    else
        complete(multishot,
                 buffer_move(&multishot->pending->buffer, &multishot->early) < 0 ? -ENOMEM : size);
}

void io_allow_multishot(struct io_op *op)
{
    op->reads_until_multishot = READS_BEFORE_FIRST_MULTISHOT;
}

static bool should_use_multishot(struct io_op *op, enum io_expectation expectation)
{
    if (op->reads_until_multishot == 0)
        return false;
    bool is_small = expectation == IO_EXPECT_WAIT && !op->buffer;
    if (is_small && --op->reads_until_multishot > 0)
        return false;
    if (is_small || op->buffer)
        op->reads_until_multishot = READS_BEFORE_NEXT_MULTISHOT;
    return is_small;
}

static bool open_multishot(struct uring *ring, struct io_op *op)
{
    struct multishot *multishot = op->call.multishot = malloc(sizeof *multishot);
    if (!multishot)
        return false;
    *multishot = (struct multishot){.ring = ring, .pending = op, .ending = NO_ENDING, .owners = 2};
    hold(multishot, op->strand);
    uring_open_multishot(ring, multishot, op->fd);
    return true;
}

void multishot_recv(struct uring *ring, struct io_op *op, enum io_expectation expectation)
{
    struct multishot *multishot = op->call.multishot;
    if (multishot && (is_open(multishot) || holds_input(multishot))) {
        multishot->pending = op;
        if (UNLIKELY(holds_input(multishot)))
            hand_over(multishot);
        return;
    }
    io_remove_multishot(op);
    if (!should_use_multishot(op, expectation) || !open_multishot(ring, op))
        uring_recv(ring, op, expectation);
}

void multishot_cancel(struct io_op *op)
{
    complete(op->call.multishot, -ECANCELED);
}

/* These errors end a multishot, but not the stream. */
static bool is_interruption(int result)
{
    return result == -ECANCELED || result == -ENOBUFS || result == -EAGAIN;
}

void multishot_deliver(struct multishot *multishot, int result, struct buffer *bytes)
{
    if (UNLIKELY(multishot->ending != NO_ENDING)) {
        buffer_give(&bytes);
    } else if (UNLIKELY(result <= 0)) {
        multishot->ending = is_interruption(result) ? NO_ENDING : result;
    } else if (UNLIKELY(buffer_move(&multishot->early, &bytes) < 0)) {
        buffer_give(&bytes);
        multishot->ending = -ENOMEM;
    }
    /* A cancel can miss, so each result that is not wanted sends another. */
    if (UNLIKELY(result > 0 && (!multishot->pending || result >= BUFFER_SMALL)) ||
        result == -ENOMEM) {
        multishot->closing = true;
        uring_close_multishot(multishot->ring, multishot);
    }
    if (multishot->pending && holds_input(multishot))
        hand_over(multishot);
}

void multishot_abandon(struct multishot *multishot)
{
    link_remove(&multishot->in_ring);
    let_go(multishot);
}

void multishot_end(struct multishot *multishot)
{
    struct uring *ring = multishot->ring;
    struct io_op *op = multishot->pending;
    multishot->pending = NULL;
    detach(multishot);
    multishot_abandon(multishot);
    if (op) {
        io_remove_multishot(op);
        uring_recv(ring, op, IO_EXPECT_READY);
    }
}

/* The ring keeps the socket open for as long as the multishot is open. That may be another worker's
 * ring, but shutting down the input closes the multishot wherever it is. */
void io_remove_multishot(struct io_op *op)
{
    if (!op->call.multishot)
        return;
    /* One that was opened in this pass would read from whichever socket gets the number next. */
    if (op->call.multishot->holder)
        uring_submit(op->call.multishot->ring);
    detach(op->call.multishot);
    if (let_go(op->call.multishot))
        shutdown(op->fd, SHUT_RD);
    op->call.multishot = NULL;
}

bool multishot_cancel_all(struct strand *strand)
{
    unsigned count = 0;
    LIST_FOR_EACH(link, &strand->multishots)
        count++;
    if (count == 0 || count < strand->pins)
        return false;
    LIST_FOR_EACH(link, &strand->multishots)
        request_close(CONTAINER_OF(link, struct multishot, in_strand));
    return true;
}
