#include "sched/backend/multishot.h"

#include "sched/backend/uring.h"
#include "sched/internal.h"

#include <stdlib.h>

enum {
    READS_FOR_FIRST_TAP = 3,    /* a connection that is used once or twice never pays for one */
    READS_FOR_ANOTHER_TAP = 16, /* small ones in a row, after a tap or a large read */
};

enum { NO_ENDING = 1 };

static bool is_open(const struct tap *tap)
{
    return atomic_load_explicit(&tap->owners, memory_order_acquire) == 2;
}

/* Returns whether the other owner still has it. */
static bool let_go(struct tap *tap)
{
    if (atomic_fetch_sub(&tap->owners, 1) == 2)
        return true;
    buffer_give(&tap->early);
    free(tap);
    return false;
}

static void hold(struct tap *tap, struct strand *strand)
{
    tap->holder = strand;
    list_push(&strand->taps, &tap->in_strand);
    strand_pin(strand);
}

static void put_down(struct tap *tap)
{
    if (!tap->holder)
        return;
    link_remove(&tap->in_strand);
    strand_unpin(tap->holder);
    tap->holder = NULL;
}

void io_put_down(struct io_op *op)
{
    if (op->call.tap)
        put_down(op->call.tap);
}

static bool holds_input(const struct tap *tap)
{
    return tap->early || tap->ending != NO_ENDING;
}

bool io_holds_input(const struct io_op *op)
{
    return op->call.tap && holds_input(op->call.tap);
}

bool tap_pick_up(struct tap *tap, struct uring *ring)
{
    if (is_open(tap)) {
        if (tap->ring != ring)
            return false;
        hold(tap, strand_current());
    }
    return !holds_input(tap);
}

/* Returns whether it has closed already. */
static bool close_tap(struct tap *tap)
{
    if (!is_open(tap))
        return true;
    if (!tap->closing)
        uring_close_tap(tap->ring, tap);
    tap->closing = true;
    return false;
}

bool io_close_tap(struct io_op *op)
{
    if (op->reads_until_tap)
        op->reads_until_tap = READS_FOR_ANOTHER_TAP;
    return !op->call.tap || (close_tap(op->call.tap) && !holds_input(op->call.tap));
}

static void complete(struct tap *tap, int result)
{
    struct io_op *op = tap->pending;
    tap->pending = NULL;
    ring_complete(worker_self(), op, result);
}

static void hand_over(struct tap *tap)
{
    int size = (int)buffer_size(tap->early);
    if (size == 0)
        complete(tap, tap->ending);
    else
        complete(tap, buffer_move(&tap->pending->buffer, &tap->early) < 0 ? -ENOMEM : size);
}

void io_allow_tap(struct io_op *op)
{
    op->reads_until_tap = READS_FOR_FIRST_TAP;
}

static bool earns_tap(struct io_op *op, enum io_expectation expectation)
{
    if (op->reads_until_tap == 0)
        return false;
    bool is_small = expectation == IO_EXPECT_WAIT && !op->buffer;
    if (is_small && --op->reads_until_tap > 0)
        return false;
    if (is_small || op->buffer)
        op->reads_until_tap = READS_FOR_ANOTHER_TAP;
    return is_small;
}

static bool open_tap(struct uring *ring, struct io_op *op)
{
    struct tap *tap = op->call.tap = malloc(sizeof *tap);
    if (!tap)
        return false;
    *tap = (struct tap){.ring = ring, .pending = op, .ending = NO_ENDING, .owners = 2};
    hold(tap, op->strand);
    uring_open_tap(ring, tap, op->fd);
    return true;
}

void tap_recv(struct uring *ring, struct io_op *op, enum io_expectation expectation)
{
    struct tap *tap = op->call.tap;
    if (tap && (is_open(tap) || holds_input(tap))) {
        tap->pending = op;
        if (UNLIKELY(holds_input(tap)))
            hand_over(tap);
        return;
    }
    io_remove_tap(op);
    if (!earns_tap(op, expectation) || !open_tap(ring, op))
        uring_recv(ring, op, expectation);
}

void tap_cancel(struct io_op *op)
{
    complete(op->call.tap, -ECANCELED);
}

/* These end a tap, and say nothing of the stream. */
static bool is_interruption(int result)
{
    return result == -ECANCELED || result == -ENOBUFS || result == -EAGAIN;
}

void tap_deliver(struct tap *tap, int result, struct buffer *bytes)
{
    if (UNLIKELY(tap->ending != NO_ENDING)) {
        buffer_give(&bytes);
    } else if (UNLIKELY(result <= 0)) {
        tap->ending = is_interruption(result) ? NO_ENDING : result;
    } else if (UNLIKELY(buffer_move(&tap->early, &bytes) < 0)) {
        buffer_give(&bytes);
        tap->ending = -ENOMEM;
    }
    /* A cancel can miss, so each result that is not wanted sends another. */
    if (UNLIKELY(result > 0 && (!tap->pending || result >= BUFFER_SMALL)) || result == -ENOMEM) {
        tap->closing = true;
        uring_close_tap(tap->ring, tap);
    }
    if (tap->pending && holds_input(tap))
        hand_over(tap);
}

void tap_abandon(struct tap *tap)
{
    link_remove(&tap->in_ring);
    let_go(tap);
}

void tap_end(struct tap *tap)
{
    struct uring *ring = tap->ring;
    struct io_op *op = tap->pending;
    tap->pending = NULL;
    put_down(tap);
    tap_abandon(tap);
    if (op) {
        io_remove_tap(op);
        uring_recv(ring, op, IO_EXPECT_READY);
    }
}

/* The ring keeps the socket open for as long as the tap is. It may be another worker's ring, and
 * the end of the input closes the tap wherever it is. */
void io_remove_tap(struct io_op *op)
{
    if (!op->call.tap)
        return;
    /* One that was opened in this pass would read from whichever socket gets the number next. */
    if (op->call.tap->holder)
        uring_submit(op->call.tap->ring);
    put_down(op->call.tap);
    if (let_go(op->call.tap))
        shutdown(op->fd, SHUT_RD);
    op->call.tap = NULL;
}

bool taps_loosen(struct strand *strand)
{
    unsigned count = 0;
    LIST_FOR_EACH(link, &strand->taps)
        count++;
    if (count == 0 || count < strand->pins)
        return false;
    LIST_FOR_EACH(link, &strand->taps)
        close_tap(CONTAINER_OF(link, struct tap, in_strand));
    return true;
}
