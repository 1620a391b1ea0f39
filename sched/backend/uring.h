/* The io_uring back end. Each call does what its namesake in ring.h or io.h says, and ops come back
 * through ring_complete. */
#pragma once

#include "sched/ring.h"

struct uring;

/* `*opened` is to be closed after a failure too. */
MUST_CHECK int uring_open(struct uring **opened, int wake_fd);
void uring_close(struct uring *ring);
void uring_enter(struct uring *ring, enum ring_entry entry, uint64_t alarm_ns);
void uring_reap(struct uring *ring, struct worker *worker);
bool uring_holds_more(const struct uring *ring);

/* Hands the kernel what was started, which then no longer depends on its descriptors' numbers. */
void uring_submit(struct uring *ring);

void uring_recv(struct uring *ring, struct io_op *op, enum io_expectation expectation);
void uring_send(struct uring *ring, struct io_op *op, struct slice bytes);
void uring_poll(struct uring *ring, struct io_op *op, unsigned events);
void uring_accept(struct uring *ring, struct io_op *op, struct sockaddr *address, socklen_t *size);
void uring_connect(struct uring *ring, struct io_op *op, const struct sockaddr *address,
                   socklen_t size);
void uring_cancel(struct uring *ring, struct io_op *op);

/* Results go to multishot_deliver, and then comes multishot_end. */
void uring_open_multishot(struct uring *ring, struct multishot *multishot, int fd);
void uring_close_multishot(struct uring *ring, struct multishot *multishot);
