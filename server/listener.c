#include "server/listener.h"

#include "base/log.h"
#include "sched/runtime.h"
#include "server/cap.h"
#include "server/connection.h"
#include "server/generation.h"

#include <unistd.h>

#define ACCEPT_PAUSE_NS (50 * MILLISECOND)

static int open_socket(struct listener *listener, struct address *address, enum listen_scope scope)
{
    address_set_port(address, listener->bound.port);
    int fd = socket_listen(address, scope);
    TRY(fd);
    listener->sockets[listener->socket_count++] = (struct listener_socket){listener, fd};
    if (getsockname(fd, &address->any, &(socklen_t){sizeof *address}) == 0)
        listener->bound.port = address_port(address);
    return 0;
}

static bool lacks_family(int error)
{
    return error == -EAFNOSUPPORT || error == -EADDRNOTAVAIL;
}

static int open_everywhere(struct listener *listener)
{
    int result =
        open_socket(listener, &(struct address){.v6.sin6_family = AF_INET6}, LISTEN_BOTH_FAMILIES);
    return lacks_family(result)
               ? open_socket(listener, &(struct address){.v4.sin_family = AF_INET}, LISTEN_EXACT)
               : result;
}

/* A name may have addresses that this machine has not, as localhost has without IPv6. */
static int open_each(struct listener *listener, struct address_list *addresses)
{
    int result = 0;
    for (unsigned i = 0; i < addresses->count && (result == 0 || lacks_family(result)); i++)
        result = open_socket(listener, &addresses->items[i], LISTEN_EXACT);
    return lacks_family(result) && listener->socket_count > 0 ? 0 : result;
}

static int open_path(struct listener *listener)
{
    int fd = socket_file_listen(&listener->file, listener->bound.host, listener->config->mode);
    TRY(fd);
    listener->sockets[listener->socket_count++] = (struct listener_socket){listener, fd};
    return 0;
}

static const char *advice(const struct location *location, int error)
{
    if (location->kind == HOST_UNIX)
        return error == -ENOTSOCK ? "; a file that is not a socket is in the way" : "";
    if (error == -EACCES)
        return "; a port below 1024 needs root or CAP_NET_BIND_SERVICE";
    return error == -EADDRNOTAVAIL ? "; no interface of this machine has that address" : "";
}

int listener_bind(struct listener *listener, struct problem *problem)
{
    const struct location *location = &listener->config->address;
    listener->bound = *location;
    int result;
    if (location->kind == HOST_UNIX) {
        result = open_path(listener);
    } else if (location->kind == HOST_ANY) {
        result = open_everywhere(listener);
    } else {
        struct address_list addresses;
        TRY(address_resolve(&addresses, location->host, location->port, problem));
        result = open_each(listener, &addresses);
    }
    if (result < 0)
        problem_set(problem, result, "cannot listen on %s: %s%s", location_format(location).text,
                    error_text(result), advice(location, result));
    return result;
}

void listener_unbind(struct listener *listener)
{
    socket_file_remove(&listener->file);
    while (listener->socket_count > 0)
        close(listener->sockets[--listener->socket_count].fd);
}

bool listener_has_trusted_proxies(const struct listener *listener)
{
    return listener->generation && listener->generation->config->trusted_proxies.count > 0;
}

bool listener_trusts(const struct listener *listener, const struct ip *peer)
{
    if (!listener_has_trusted_proxies(listener))
        return false;
    const struct server_config *config = listener->generation->config;
    return ip_ranges_have(config->trusted_proxies.items, config->trusted_proxies.count, peer);
}

static int accept_connections(void *argument)
{
    struct listener_socket *socket = argument;
    for (;;) {
        struct address peer;
        int fd = cap_applies(socket->listener) ? cap_accept(socket->listener, socket->fd, &peer)
                                               : socket_accept(socket->fd, &peer);
        if (fd >= 0) {
            connection_start(socket->listener, fd, &peer);
        } else if (fd == -ECANCELED) {
            return 0;
        } else if (fd != -ECONNABORTED) {
            /* Out of descriptors or memory. Clients wait in the backlog until some are freed. */
            log_warning_limited("listener %s cannot accept: %s", socket->listener->config->name,
                                error_text(fd));
            IGNORE(fiber_sleep_until(fiber_after(ACCEPT_PAUSE_NS)));
        }
    }
}

static int supervise(struct listener *listener)
{
    SUPERVISOR(connections);
    listener->supervisor = &connections;
    bool capped = cap_applies(listener);
    unsigned acceptors = capped ? 1 : runtime_workers();
    for (unsigned worker = 0; worker < acceptors; worker++)
        for (unsigned i = 0; i < listener->socket_count; i++)
            TRY(supervisor_spawn(&connections, "accept", accept_connections, &listener->sockets[i],
                                 worker, capped ? PLACEMENT_STEALABLE : PLACEMENT_PINNED));
    return scope_join(&connections.scope);
}

static void open_metrics(struct listener *listener)
{
    const char *name = listener->config->name;
    listener->connections = METRIC_OPEN(METRIC_CONNECTIONS, name);
    listener->connections_open = METRIC_OPEN(METRIC_CONNECTIONS_OPEN, name);
    if (cap_applies(listener))
        listener->connections_limited = METRIC_OPEN(METRIC_CONNECTIONS_LIMITED, name);
    if (listener->tls) {
        listener->full_handshakes = METRIC_OPEN(METRIC_TLS_HANDSHAKES, name, "false");
        listener->resumed_handshakes = METRIC_OPEN(METRIC_TLS_HANDSHAKES, name, "true");
        listener->handshake_duration = METRIC_OPEN(METRIC_STAGE_DURATION, "tls_handshake", "");
        listener->handshake_failures = METRIC_OPEN(METRIC_TLS_HANDSHAKE_FAILURES, name);
    }
}

static void close_metrics(struct listener *listener)
{
    metric_close(listener->connections);
    metric_close(listener->connections_open);
    metric_close(listener->connections_limited);
    metric_close(listener->full_handshakes);
    metric_close(listener->resumed_handshakes);
    metric_close(listener->handshake_duration);
    metric_close(listener->handshake_failures);
}

int listener_run(void *argument)
{
    struct listener *listener = argument;
    listener->own_cap = cap_create(listener->config->max_connections);
    bool is_admin = !listener->generation;
    if (!is_admin)
        open_metrics(listener);

    int result = supervise(listener);

    close_metrics(listener);
    cap_destroy(listener->own_cap);
    return result;
}
