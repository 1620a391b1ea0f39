/* A multishot receive: a recv that stays in the io_uring between the reads of one socket. Arming a
 * recv for each message costs a twelfth of a small proxied request.
 *
 * The op still gets one result for each start. Bytes that arrive while the op is not pending are
 * kept for the next start, and they close the multishot, so that the sender still meets
 * back-pressure.
 *
 * An open multishot pins the strand that holds it, so it is closed when another worker could steal
 * that strand. The ring and the op both own it, and whichever releases it last frees it. */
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

/* Starts a recv, as a multishot if the op has one or has made enough small reads. It may complete
 * at once. */
void multishot_recv(struct uring *ring, struct io_op *op, enum io_expectation expectation);

/* Completes a pending op with -ECANCELED, at once. */
void multishot_cancel(struct io_op *op);

/* The ring calls the first with each result and its bytes, and the second after the last result. */
void multishot_deliver(struct multishot *multishot, int result, struct buffer *bytes);
void multishot_end(struct multishot *multishot);

/* For a ring that closes. */
void multishot_abandon(struct multishot *multishot);

/* io_attach for an op that has a multishot. `ring` is the calling worker's. */
bool multishot_attach(struct multishot *multishot, struct uring *ring);
