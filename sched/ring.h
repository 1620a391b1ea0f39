/* A worker's ring, as the rest of sched/ sees it: an io_uring, or an epoll that acts like one. Only
 * its own thread may call these. */
#pragma once

#include "config/common/runtime.h"
#include "sched/io.h"

struct ring;
struct strand;
struct worker;

/* Chooses the back end for all the process's rings, while none is open. Not IO_BACKEND_AUTO. */
void ring_choose(enum io_backend chosen);

/* A write to the eventfd `wake_fd` ends a sleep. On failure, `problem` names the likely cause. */
MUST_CHECK int ring_open(struct ring **opened, int wake_fd, struct problem *problem);
void ring_close(struct ring *ring);

enum ring_entry { RING_POLL, RING_SLEEP };

/* Submits what was started. A sleep lasts until a completion, a write to `wake_fd`, or `alarm_ns`.
 */
void ring_enter(struct ring *ring, enum ring_entry entry, uint64_t alarm_ns);

/* Completes the ops that have come back. */
void ring_reap(struct ring *ring, struct worker *worker);

/* One enter returns a limited number of completions. This says whether the kernel has more. */
bool ring_holds_more(const struct ring *ring);

/* Enters and reaps until all the ops that are ready by now have completed. */
void ring_reap_all(struct ring *ring, struct worker *worker);

void ring_start_accept(struct io_op *op, int fd, struct sockaddr *address, socklen_t *size);
void ring_start_connect(struct io_op *op, int fd, const struct sockaddr *address, socklen_t size);
void ring_cancel(struct io_op *op);

/* For the back ends, as they reap. A recv has added its bytes to its buffer. */
void ring_complete(struct worker *worker, struct io_op *op, int result);

/* If only multishot receives pin the strand, starts to cancel them and returns true. */
bool multishot_cancel_all(struct strand *strand);

/* io.c */
const char *io_kind_name(enum io_kind kind);

/* Says why an io_uring could not be set up, and what to do about it. Returns `error`. */
int uring_diagnose(int error, struct problem *problem);
