#include "server/listener/connection_limit.h"

#include "base/log.h"
#include "base/memory.h"
#include "net/socket.h"
#include "server/listener/listener.h"

#include <poll.h>

struct semaphore *cap_create(uint64_t max_connections)
{
    if (max_connections == 0)
        return NULL;
    struct semaphore *cap = must(memory_exclusive(sizeof *cap));
    semaphore_init(cap, max_connections);
    return cap;
}

void cap_destroy(struct semaphore *cap)
{
    if (cap)
        semaphore_destroy(cap);
    free(cap);
}

bool cap_applies(const struct listener *listener)
{
    return listener->own_cap || listener->shared_cap;
}

static void give_place(struct semaphore *cap)
{
    if (cap)
        semaphore_release(cap);
}

void cap_release(struct listener *listener)
{
    give_place(listener->shared_cap);
    give_place(listener->own_cap);
}

static int take_place(struct listener *listener, struct semaphore *cap)
{
    int result = cap ? semaphore_acquire(cap, fiber_now()) : 0;
    if (result != -ETIME)
        return result;
    metric_add(listener_binding(listener)->meters->connections_limited, 1);
    if (log_limit_allows(&listener->cap_log_limit))
        log_warning("listener %s is at %s max_connections: new clients have to wait",
                    listener_settings(listener)->name,
                    cap == listener->own_cap ? "its" : "the top-level");
    return semaphore_acquire(cap, NEVER);
}

/* Its own comes first, so that a full listener keeps no place from the others. */
static int take_places(struct listener *listener)
{
    TRY(take_place(listener, listener->own_cap));
    int result = take_place(listener, listener->shared_cap);
    if (result < 0)
        give_place(listener->own_cap);
    return result;
}

/* A look first saves each client in a backlog a trip through the ring. */
static int await_client(int fd)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 0) > 0
               ? 0
               : io_poll(fd, POLLIN, NEVER);
}

int cap_accept(struct listener *listener, int fd, struct address *peer)
{
    TRY(await_client(fd));
    TRY(take_places(listener));
    int client = socket_accept(fd, peer);
    if (client < 0)
        cap_release(listener);
    return client;
}
