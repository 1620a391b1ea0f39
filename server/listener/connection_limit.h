/* Limits on connections: a listener's own, and the one that all listeners share. A connection holds
 * a place under each that applies to it. */
#pragma once

#include "net/address.h"
#include "sched/semaphore.h"

struct listener;

/* A limit of that many places. 0 gives NULL, which is no limit, and which connection_limit_destroy
 * takes too. */
struct semaphore *connection_limit_create(uint64_t max_connections);
void connection_limit_destroy(struct semaphore *limit);

bool connection_limit_applies(const struct listener *listener);

/* socket_accept, which first parks until there is a client, and then until there is a place for it.
 * Only one fiber may accept from `fd`: a second could be left holding a place with no client. */
MUST_CHECK int connection_limit_accept(struct listener *listener, int fd, struct address *peer);

/* For a client that has no backlog to wait in. Returns 0, or -ETIME if there is no place. Does not
 * park. */
MUST_CHECK int connection_limit_take(struct listener *listener);

/* Once for each connection that has its places, when it is closed. Does not park. */
void connection_limit_release(struct listener *listener);
