#include "server/listener/connection_limit.h"

#include "base/log.h"
#include "base/memory.h"
#include "net/socket_open.h"
#include "server/listener/listener.h"

#include <poll.h>

struct semaphore *connection_limit_create(uint64_t max_connections)
{
    if (max_connections == 0)
        return NULL;
    struct semaphore *limit = must(memory_exclusive(sizeof *limit));
    semaphore_init(limit, max_connections);
    return limit;
}

void connection_limit_destroy(struct semaphore *limit)
{
    if (limit)
        semaphore_destroy(limit);
    free(limit);
}

bool connection_limit_applies(const struct listener *listener)
{
    return listener->own_limit || listener->shared_limit;
}

static void give_place(struct semaphore *limit)
{
    if (limit)
        semaphore_release(limit);
}

void connection_limit_release(struct listener *listener)
{
    give_place(listener->shared_limit);
    give_place(listener->own_limit);
}

static int take_place(struct listener *listener, struct semaphore *limit, uint64_t until_ns)
{
    int result = limit ? semaphore_acquire(limit, fiber_now()) : 0;
    if (result != -ETIME)
        return result;
    metric_add(listener_binding(listener)->metrics->connections_limited, 1);
    if (log_limit_allows(&listener->full_log_limit))
        log_warning("listener %s is at %s max_connections: new clients %s",
                    listener_settings(listener)->name,
                    limit == listener->own_limit ? "its" : "the top-level",
                    until_ns == NEVER ? "have to wait" : "are refused");
    return until_ns == NEVER ? semaphore_acquire(limit, NEVER) : result;
}

/* Its own comes first, so that a full listener keeps no place from the others. */
static int take_places(struct listener *listener, uint64_t until_ns)
{
    TRY(take_place(listener, listener->own_limit, until_ns));
    int result = take_place(listener, listener->shared_limit, until_ns);
    if (result < 0)
        give_place(listener->own_limit);
    return result;
}

int connection_limit_take(struct listener *listener)
{
    return take_places(listener, fiber_now());
}

/* A look first saves each client in a backlog a trip through the ring. */
static int await_client(int fd)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 0) > 0
               ? 0
               : io_poll(fd, POLLIN, NEVER);
}

int connection_limit_accept(struct listener *listener, int fd, struct address *peer)
{
    TRY(await_client(fd));
    TRY(take_places(listener, NEVER));
    int client = socket_accept(fd, peer);
    if (client < 0)
        connection_limit_release(listener);
    return client;
}
