#include "net/inheritance.h"

#include "base/log.h"
#include "base/memory.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <unistd.h>

enum { FIRST_SYSTEMD_FD = 3, MOST_SYSTEMD_FDS = 4096 };

struct inherited_socket {
    int fd, type;
    struct address address;
};

static struct inherited_socket *heirlooms;
static size_t heirloom_count;
static int ready_fd = -1;

static int option_of(int fd, int name)
{
    int value = 0;
    getsockopt(fd, SOL_SOCKET, name, &value, &(socklen_t){sizeof value});
    return value;
}

static void add(int fd)
{
    struct inherited_socket inherited_socket = {.fd = fd, .type = option_of(fd, SO_TYPE)};
    if ((inherited_socket.type != SOCK_DGRAM && !option_of(fd, SO_ACCEPTCONN)) ||
        getsockname(fd, &inherited_socket.address.any,
                    &(socklen_t){sizeof inherited_socket.address}) < 0) {
        log_warning("descriptor %d was handed to weft, but is no listening socket", fd);
        return;
    }
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    heirlooms = must(reallocarray(heirlooms, heirloom_count + 1, sizeof *heirlooms));
    heirlooms[heirloom_count++] = inherited_socket;
}

/* -1 unless it is one. */
static int number_of(struct slice digits)
{
    uint64_t number;
    return slice_to_number(digits, &number) && number <= INT_MAX ? (int)number : -1;
}

static struct slice variable(const char *name)
{
    const char *value = getenv(name);
    return slice_of(value ? value : "");
}

void inheritance_open(void)
{
    if (number_of(variable("LISTEN_PID")) == getpid())
        for (int i = 0; i < MIN(number_of(variable("LISTEN_FDS")), MOST_SYSTEMD_FDS); i++)
            add(FIRST_SYSTEMD_FD + i);

    struct slice list = variable(HANDOVER_VARIABLE);
    ready_fd = number_of(slice_split(&list, ','));
    while (list.size > 0)
        add(number_of(slice_split(&list, ',')));

    static const char *const names[] = {"LISTEN_PID", "LISTEN_FDS", "LISTEN_FDNAMES",
                                        HANDOVER_VARIABLE};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        unsetenv(names[i]);
}

static bool is_wildcard(const struct address *address)
{
    return address->any.sa_family == AF_INET6
               ? IN6_IS_ADDR_UNSPECIFIED(&address->v6.sin6_addr)
               : address->any.sa_family == AF_INET && address->v4.sin_addr.s_addr == INADDR_ANY;
}

static bool is_same(const struct address *a, const struct address *b)
{
    char a_text[ADDRESS_TEXT_SIZE], b_text[ADDRESS_TEXT_SIZE];
    return strcmp(address_text(a, a_text), address_text(b, b_text)) == 0;
}

/* systemd's ListenStream=80 is [::]:80, which a configuration may well call 0.0.0.0:80. */
static bool is_alike(const struct address *a, const struct address *b)
{
    return is_wildcard(a) && is_wildcard(b) && address_port(a) == address_port(b);
}

static int take_first(const struct address *address, int type,
                      bool (*fits)(const struct address *, const struct address *))
{
    for (size_t i = 0; i < heirloom_count; i++) {
        struct inherited_socket found = heirlooms[i];
        if (found.type == type && fits(&found.address, address)) {
            memmove(&heirlooms[i], &heirlooms[i + 1], (--heirloom_count - i) * sizeof found);
            return found.fd;
        }
    }
    return -ENOENT;
}

int inheritance_take(const struct address *address, int type)
{
    int fd = take_first(address, type, is_same);
    return fd >= 0 ? fd : take_first(address, type, is_alike);
}

/* A listening socket's "peer" is the process that called listen. A service manager is still
 * running, whereas a weft is either this one's parent or, after several handovers, gone. */
bool inheritance_was_made_by_weft(int fd)
{
    struct ucred maker;
    if (ready_fd < 0 ||
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &maker, &(socklen_t){sizeof maker}) < 0)
        return false;
    return maker.pid == getppid() || (kill(maker.pid, 0) < 0 && last_error() == -ESRCH);
}

void inheritance_close(void)
{
    while (heirloom_count > 0) {
        struct inherited_socket *unused = &heirlooms[--heirloom_count];
        char text[ADDRESS_TEXT_SIZE];
        log_warning("closing the socket on %s, which was handed to weft and is no listener's",
                    address_text(&unused->address, text));
        close(unused->fd);
    }
    free(heirlooms);
    heirlooms = NULL;
}

void inheritance_confirm(void)
{
    if (ready_fd < 0)
        return;
    IGNORE(write(ready_fd, "", 1));
    close(ready_fd);
    ready_fd = -1;
}
