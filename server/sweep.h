/* Closing the connections to upstreams that nobody uses. Only its own worker may touch a pool. */
#pragma once

/* For a fiber pinned to each worker, until it is cancelled; `upstream` is a struct upstream. It
 * also lets go of servers that have been removed, and shows those whose ejection has ended as up.
 */
int sweep_run(void *upstream);

enum sweep_need {
    SWEEP_FOR_ACCEPT, /* spares those in regular use, which new clients must not displace */
    SWEEP_FOR_CONNECT,
    SWEEP_NEED_COUNT,
};

/* Frees descriptors, by closing idle connections of all upstreams on all workers. Parks, briefly.
 */
void sweep_reclaim(enum sweep_need need);
