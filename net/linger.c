#include "net/linger.h"

/* No event tells of an acknowledgement, so the kernel is asked, less and less often. */
#define FIRST_LOOK_NS (10 * MILLISECOND)
#define SLOWEST_LOOK_NS (500 * MILLISECOND)

/* For a socket that has no write timeout. */
#define STALL_LIMIT_NS (60 * SECOND)

#define QUIET_NS (5 * SECOND)
#define QUIET_LIMIT_NS (30 * SECOND)

void linger_until_delivered(struct socket *socket)
{
    uint64_t timeout_ns =
        socket->write_timeout_ns == NEVER ? STALL_LIMIT_NS : socket->write_timeout_ns;
    uint64_t give_up_ns = NEVER;
    size_t before = SIZE_MAX;
    for (uint64_t pause_ns = FIRST_LOOK_NS; io_wait(&socket->recv, fiber_after(pause_ns)) == -ETIME;
         pause_ns = MIN(2 * pause_ns, SLOWEST_LOOK_NS)) {
        size_t left = socket_undelivered(socket);
        if (left < before)
            give_up_ns = fiber_after(timeout_ns);
        if (left == 0 || fiber_now() >= give_up_ns)
            return;
        before = left;
    }
}

void linger_until_quiet(struct socket *socket)
{
    uint64_t limit_ns = fiber_after(QUIET_LIMIT_NS);
    while (io_is_pending(&socket->recv) &&
           condition_wait(&socket->recv.waiters, "linger", MIN(limit_ns, fiber_after(QUIET_NS))) ==
               0) {
    }
}
