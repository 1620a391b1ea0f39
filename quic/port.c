#include "quic/port.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "net/inheritance.h"
#include "net/listening.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <unistd.h>

/* Less than the time that a binary upgrade gives the new process. */
#define SET_PATIENCE_NS (45 * SECOND)

enum { SETS = 2, LOCK_RETRY_US = 10000 };

static void add(struct quic_port **port, int fd)
{
    *port = must(realloc(*port, sizeof **port + ((*port)->count + 1) * sizeof fd));
    (*port)->fds[(*port)->count++] = fd;
}

/* An ID that weft has not issued is a new client's, and picks a socket of the set at `first`. */
static int steer(const struct quic_port *port, unsigned first)
{
    enum { LONG_HEADER_BIT = 0x80, ID_IN_LONG_HEADER = 6, ID_IN_SHORT_HEADER = 1 };
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LDX | BPF_IMM, ID_IN_SHORT_HEADER),
        BPF_STMT(BPF_LD | BPF_B | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, LONG_HEADER_BIT, 0, 1),
        BPF_STMT(BPF_LDX | BPF_IMM, ID_IN_LONG_HEADER),
        BPF_STMT(BPF_LD | BPF_W | BPF_IND, 0),
        BPF_STMT(BPF_ALU | BPF_SUB | BPF_K, QUIC_ID_MARK),
        BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, port->count, 0, 2),
        BPF_STMT(BPF_ALU | BPF_MOD | BPF_K, port->own),
        BPF_STMT(BPF_ALU | BPF_ADD | BPF_K, first),
        BPF_STMT(BPF_RET | BPF_A, 0),
    };
    struct sock_fprog program = {COUNT_OF(steps), steps};
    int result =
        setsockopt(port->fds[0], SOL_SOCKET, SO_ATTACH_REUSEPORT_CBPF, &program, sizeof program);
    return result < 0 ? last_error() : 0;
}

static void allow_sharing(int fd)
{
    setsockopt(fd, SOL_SOCKET, SO_REUSEPORT, &(int){1}, sizeof(int));
}

/* The first socket allows sharing only once it is bound, so that it joins no other program's. */
static int open_socket(const struct address *address, int is_v6_only, bool is_first)
{
    int fd = socket(address->any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return last_error();
    if (address->any.sa_family == AF_INET6)
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &is_v6_only, sizeof is_v6_only);
    if (!is_first)
        allow_sharing(fd);
    if (bind(fd, &address->any, address_size(address)) < 0) {
        int error = last_error();
        close(fd);
        return error;
    }
    allow_sharing(fd);
    return fd;
}

static int open_sets(struct quic_port **opened, int tcp_fd, const struct address *address,
                     unsigned workers)
{
    int is_v6_only = 0;
    getsockopt(tcp_fd, IPPROTO_IPV6, IPV6_V6ONLY, &is_v6_only, &(socklen_t){sizeof is_v6_only});
    for (unsigned i = 0; i < SETS * workers; i++) {
        int fd;
        while (listening_await_predecessor(fd = open_socket(address, is_v6_only, i == 0))) {
        }
        TRY(fd);
        add(opened, fd);
    }
    struct quic_port *port = *opened;
    port->own = workers;
    int result = steer(port, 0);
    if (result < 0) {
        log_warning("one worker serves all of HTTP/3, as the kernel cannot steer datagrams: %s",
                    error_text(result));
        while (port->count > 1)
            close(port->fds[--port->count]);
        port->own = 1;
    }
    return 0;
}

/* The lock ends with the process, however that ends. */
static bool lock_set(const struct quic_port *port, unsigned first)
{
    return fcntl(port->fds[first], F_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0 ||
           (last_error() != -EAGAIN && last_error() != -EACCES);
}

/* Both sets are taken while the process before the last one still drains. */
static int claim_set(struct quic_port *port)
{
    uint64_t until_ns = clock_after(clock_now(), SET_PATIENCE_NS);
    for (unsigned tries = 0; clock_now() < until_ns; tries++) {
        for (port->first = 0; port->first < port->count; port->first += port->own)
            if (lock_set(port, port->first))
                return 0;
        if (tries == 0)
            log_info("waiting for an earlier weft to finish its HTTP/3 connections");
        usleep(LOCK_RETRY_US);
    }
    return -EBUSY;
}

static int set_up(struct quic_port **opened, int tcp_fd, const struct address *address,
                  unsigned workers)
{
    for (int fd; (fd = inheritance_take(address, SOCK_DGRAM)) >= 0;)
        add(opened, fd);
    if ((*opened)->count == 0)
        TRY(open_sets(opened, tcp_fd, address, workers));
    struct quic_port *port = *opened;
    port->own = port->count % SETS == 0 ? port->count / SETS : port->count;
    return port->own < port->count ? claim_set(port) : 0;
}

static const char *advice(int error)
{
    if (error == -EACCES)
        return "; a port below 1024 needs root or CAP_NET_BIND_SERVICE, so restart weft if it has "
               "dropped its privileges";
    return error == -EBUSY ? "; two earlier wefts still have connections there" : "";
}

int quic_port_open(struct quic_port **port, int tcp_fd, unsigned workers, struct problem *problem)
{
    struct address address = {0};
    getsockname(tcp_fd, &address.any, &(socklen_t){sizeof address});
    *port = must(calloc(1, sizeof **port));
    (*port)->references = 1;
    int result = set_up(port, tcp_fd, &address, workers);
    if (result == 0)
        return 0;
    quic_port_release(*port);
    *port = NULL;
    char text[ADDRESS_TEXT_SIZE];
    return problem_set(problem, result, "cannot listen for HTTP/3 on UDP %s: %s%s",
                       address_text(&address, text), error_text(result), advice(result));
}

struct quic_port *quic_port_share(struct quic_port *port)
{
    port->references++;
    return port;
}

void quic_port_release(struct quic_port *port)
{
    if (--port->references > 0)
        return;
    while (port->count > 0)
        close(port->fds[--port->count]);
    free(port);
}

bool quic_port_hand_over(const struct quic_port *port)
{
    return port->own < port->count && steer(port, port->own - port->first) == 0;
}
