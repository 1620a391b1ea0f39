#include "net/listening.h"

#include "base/clock.h"
#include "net/inheritance.h"
#include "net/socket_open.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <unistd.h>

/* The kernel takes down a killed process's io_uring, and so lets go of its listening sockets, some
 * milliseconds after the process has ended. */
#define PREDECESSOR_LIMIT_NS (500 * MILLISECOND)

/* All addresses share the time that begins with the first one's opening. */
bool listening_await_predecessor(int result)
{
    static _Atomic uint64_t began_ns;
    uint64_t now_ns = clock_now();
    atomic_compare_exchange_strong(&began_ns, &(uint64_t){0}, now_ns);
    uint64_t waited_ns = clock_between(began_ns, now_ns);
    if (result != -EADDRINUSE || waited_ns >= PREDECESSOR_LIMIT_NS)
        return false;
    usleep(
        (useconds_t)(MIN(waited_ns + MILLISECOND, PREDECESSOR_LIMIT_NS - waited_ns) / MICROSECOND));
    return true;
}

static int open_socket(struct listening *listening, struct address *address,
                       enum listen_scope scope)
{
    address_set_port(address, listening->bound.port);
    int fd = inheritance_take(address, SOCK_STREAM);
    if (fd >= 0)
        socket_tune(fd);
    else
        while (listening_await_predecessor(fd = socket_listen(address, scope))) {
        }
    TRY(fd);
    listening->fds[listening->count++] = fd;
    if (getsockname(fd, &address->any, &(socklen_t){sizeof *address}) == 0)
        listening->bound.port = address_port(address);
    return 0;
}

static bool lacks_family(int error)
{
    return error == -EAFNOSUPPORT || error == -EADDRNOTAVAIL;
}

static int open_everywhere(struct listening *listening)
{
    int result =
        open_socket(listening, &(struct address){.v6.sin6_family = AF_INET6}, LISTEN_BOTH_FAMILIES);
    return lacks_family(result)
               ? open_socket(listening, &(struct address){.v4.sin_family = AF_INET}, LISTEN_EXACT)
               : result;
}

/* A name may have addresses that this machine has not, as localhost has without IPv6. */
static int open_each(struct listening *listening, struct address_list *addresses)
{
    int result = 0;
    for (unsigned i = 0; i < addresses->count && (result == 0 || lacks_family(result)); i++)
        result = open_socket(listening, &addresses->items[i], LISTEN_EXACT);
    return lacks_family(result) && listening->count > 0 ? 0 : result;
}

static int open_path(struct listening *listening, mode_t mode)
{
    const char *path = listening->bound.host;
    struct address address;
    int fd = address_from_path(&address, path) ? inheritance_take(&address, SOCK_STREAM) : -ENOENT;
    listening->inherits_file = fd >= 0 && inheritance_was_made_by_weft(fd);
    while (fd < 0 &&
           listening_await_predecessor(fd = socket_file_listen(&listening->file, path, mode))) {
    }
    TRY(fd);
    listening->fds[listening->count++] = fd;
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

int listening_open(struct listening *listening, const struct location *location, mode_t mode,
                   struct problem *problem)
{
    *listening = (struct listening){.bound = *location};
    int result;
    if (location->kind == HOST_UNIX) {
        result = open_path(listening, mode);
    } else if (location->kind == HOST_ANY) {
        result = open_everywhere(listening);
    } else {
        struct address_list addresses;
        TRY(address_resolve(&addresses, location->host, location->port, problem));
        result = open_each(listening, &addresses);
    }
    if (result == 0)
        return 0;
    listening_close(listening);
    return problem_set(problem, result, "cannot listen on %s: %s%s", location_format(location).text,
                       error_text(result), advice(location, result));
}

int listening_share(struct listening *listening, const struct listening *other,
                    struct problem *problem)
{
    listening->bound = other->bound;
    for (; listening->count < other->count; listening->count++) {
        int fd = fcntl(other->fds[listening->count], F_DUPFD_CLOEXEC, 0);
        if (fd < 0)
            return problem_set(problem, last_error(), "cannot listen on %s: %s",
                               location_format(&other->bound).text, error_text(last_error()));
        listening->fds[listening->count] = fd;
    }
    return 0;
}

void listening_close(struct listening *listening)
{
    socket_file_remove(&listening->file);
    while (listening->count > 0)
        close(listening->fds[--listening->count]);
}
