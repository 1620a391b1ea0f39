/* A tap is a recv that stays in an io_uring between the reads of one socket. Arming a recv for each
 * message costs a twelfth of a small proxied request.
 *
 * Its op still gets one result for each start. What comes while the op is not pending is kept for
 * the next start, and closes the tap, so that a sender still meets back-pressure.
 *
 * An open tap pins the strand that holds it, and is closed for a thief. It belongs both to its ring
 * and to its op, and is freed by whichever lets go last. */
#pragma once

#include "sched/io.h"
#include "sched/strand.h"

struct uring;

struct multishot {
    struct uring *ring;
    struct link in_ring, in_strand;
    struct strand *holder;
    struct io_op *pending;
    struct buffer *early;
    int ending; /* 0 for the end of the stream, or an error; positive if there is neither */
    bool closing;
    atomic_uint owners;
};

/* Starts a recv, by a tap if the op has one or has earned one. It may complete at once. */
void multishot_recv(struct uring *ring, struct io_op *op, enum io_expectation expectation);

/* Completes a pending op with -ECANCELED, at once. */
void multishot_cancel(struct io_op *op);

/* For the ring: a result with its bytes, if it has any; and that there will be no more. */
void multishot_deliver(struct multishot *multishot, int result, struct buffer *bytes);
void multishot_end(struct multishot *multishot);

/* For a ring that closes. */
void multishot_abandon(struct multishot *multishot);

/* io_attach, for an op that has a tap, on the worker with that ring. */
bool multishot_attach(struct multishot *multishot, struct uring *ring);
