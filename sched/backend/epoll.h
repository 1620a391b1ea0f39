/* The epoll back end. Each call does what its namesake in ring.h says, and ops come back through
 * ring_complete. Sockets that it accepts from or connects are left non-blocking. */
#pragma once

#include "sched/ring.h"

struct poller;

/* `*opened` is to be closed after a failure too. */
MUST_CHECK int poller_open(struct poller **opened, int doorbell);
void poller_close(struct poller *poller);
void poller_enter(struct poller *poller, enum ring_entry entry, uint64_t alarm_ns);
void poller_reap(struct poller *poller, struct worker *worker);

/* The call is made when the poller is next entered, and again whenever the descriptor is ready. */
bool poller_holds_more(const struct poller *poller);
void poller_start(struct poller *poller, struct io_op *op, struct io_call call);
void poller_cancel(struct poller *poller, struct io_op *op);
