#include "net/binding.h"

#include "net/socket.h"

#include <unistd.h>

static int open_socket(struct binding *binding, struct address *address, enum listen_scope scope)
{
    address_set_port(address, binding->bound.port);
    int fd = socket_listen(address, scope);
    TRY(fd);
    binding->fds[binding->count++] = fd;
    if (getsockname(fd, &address->any, &(socklen_t){sizeof *address}) == 0)
        binding->bound.port = address_port(address);
    return 0;
}

static bool lacks_family(int error)
{
    return error == -EAFNOSUPPORT || error == -EADDRNOTAVAIL;
}

static int open_everywhere(struct binding *binding)
{
    int result =
        open_socket(binding, &(struct address){.v6.sin6_family = AF_INET6}, LISTEN_BOTH_FAMILIES);
    return lacks_family(result)
               ? open_socket(binding, &(struct address){.v4.sin_family = AF_INET}, LISTEN_EXACT)
               : result;
}

/* A name may have addresses that this machine has not, as localhost has without IPv6. */
static int open_each(struct binding *binding, struct address_list *addresses)
{
    int result = 0;
    for (unsigned i = 0; i < addresses->count && (result == 0 || lacks_family(result)); i++)
        result = open_socket(binding, &addresses->items[i], LISTEN_EXACT);
    return lacks_family(result) && binding->count > 0 ? 0 : result;
}

static int open_path(struct binding *binding, mode_t mode)
{
    int fd = socket_file_listen(&binding->file, binding->bound.host, mode);
    TRY(fd);
    binding->fds[binding->count++] = fd;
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

int binding_open(struct binding *binding, const struct location *location, mode_t mode,
                 struct problem *problem)
{
    *binding = (struct binding){.bound = *location};
    int result;
    if (location->kind == HOST_UNIX) {
        result = open_path(binding, mode);
    } else if (location->kind == HOST_ANY) {
        result = open_everywhere(binding);
    } else {
        struct address_list addresses;
        TRY(address_resolve(&addresses, location->host, location->port, problem));
        result = open_each(binding, &addresses);
    }
    if (result == 0)
        return 0;
    binding_close(binding);
    return problem_set(problem, result, "cannot listen on %s: %s%s", location_format(location).text,
                       error_text(result), advice(location, result));
}

void binding_close(struct binding *binding)
{
    socket_file_remove(&binding->file);
    while (binding->count > 0)
        close(binding->fds[--binding->count]);
}
