/* The epoll back end. Each call does what its namesake in ring.h says, and ops come back through
 * ring_complete. Sockets that it accepts from or connects are left non-blocking. */
#pragma once

#include "sched/ring.h"

struct epoll_ring;

/* `*opened` is to be closed after a failure too. */
MUST_CHECK int epoll_ring_open(struct epoll_ring **opened, int wake_fd);
void epoll_ring_close(struct epoll_ring *ring);
void epoll_ring_enter(struct epoll_ring *ring, enum ring_entry entry, uint64_t alarm_ns);
void epoll_ring_reap(struct epoll_ring *ring, struct worker *worker);

bool epoll_ring_holds_more(const struct epoll_ring *ring);

/* The system call is made at the next enter, and again whenever the descriptor is ready. */
void epoll_ring_start(struct epoll_ring *ring, struct io_op *op, struct io_call call);
void epoll_ring_cancel(struct epoll_ring *ring, struct io_op *op);
