#include "net/dns/channel.h"

#include "base/text.h"
#include "sched/io.h"

#include <poll.h>
#include <pthread.h>

struct watch {
    struct io_op op;
    struct condition *ready;
};

static void init_library(void)
{
    ares_library_init(ARES_LIB_INIT_ALL);
}

static int set_servers(ares_channel channel, const struct dns_config *config)
{
    TEXT(list);
    for (size_t i = 0; i < config->servers.count; i++)
        text_format(&list, "%s%s", i ? "," : "", location_format(&config->servers.items[i]).text);
    return list.failed ? ARES_ENOMEM : ares_set_servers_ports_csv(channel, list.data);
}

int dns_channel_open(ares_channel *channel, const struct dns_config *config)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, init_library);

    struct ares_options options = {.timeout = (int)(config->timeout_ns / MILLISECOND),
                                   .tries = (int)config->attempts,
                                   .resolvconf_path = (char *)config->resolv_conf};
    int status = ares_init_options(channel, &options,
                                   ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_RESOLVCONF);
    if (status != ARES_SUCCESS || config->servers.count == 0)
        return status;
    status = set_servers(*channel, config);
    if (status != ARES_SUCCESS)
        ares_destroy(*channel);
    return status;
}

static void announce(struct io_op *op)
{
    condition_broadcast(CONTAINER_OF(op, struct watch, op)->ready);
}

static unsigned start_watches(ares_channel channel, struct watch *watches, struct condition *ready)
{
    ares_socket_t sockets[ARES_GETSOCK_MAXNUM];
    unsigned wanted = (unsigned)ares_getsock(channel, sockets, ARES_GETSOCK_MAXNUM), count = 0;
    for (unsigned i = 0; i < ARES_GETSOCK_MAXNUM; i++) {
        unsigned events = (wanted >> i & 1 ? POLLIN : 0) |
                          (wanted >> (i + ARES_GETSOCK_MAXNUM) & 1 ? POLLOUT : 0);
        if (!events)
            continue;
        watches[count] = (struct watch){.op.completed = announce, .ready = ready};
        io_start_poll(&watches[count++].op, sockets[i], events);
    }
    return count;
}

static uint64_t next_timeout(ares_channel channel)
{
    struct timeval storage;
    const struct timeval *left = ares_timeout(channel, NULL, &storage);
    if (!left)
        return NEVER;
    return clock_now() + (uint64_t)left->tv_sec * SECOND + (uint64_t)left->tv_usec * MICROSECOND;
}

/* c-ares learns of an error on a socket by reading it. */
static void process(ares_channel channel, const struct io_op *poll)
{
    if (poll->result > 0)
        ares_process_fd(channel, poll->result & ~POLLOUT ? poll->fd : ARES_SOCKET_BAD,
                        poll->result & POLLOUT ? poll->fd : ARES_SOCKET_BAD);
}

int dns_channel_turn(ares_channel channel, uint64_t until_ns)
{
    struct condition ready = {0};
    struct watch watches[ARES_GETSOCK_MAXNUM];
    unsigned count = start_watches(channel, watches, &ready);
    uint64_t due_ns = next_timeout(channel);
    int result = condition_wait(&ready, "dns", MIN(due_ns, until_ns));

    /* c-ares may close any of its sockets, so none may be in the ring when it runs. */
    for (unsigned i = 0; i < count; i++)
        io_abort(&watches[i].op);
    if (result < 0 && result != -ETIME)
        return result;
    for (unsigned i = 0; i < count; i++)
        process(channel, &watches[i].op);
    ares_process_fd(channel, ARES_SOCKET_BAD, ARES_SOCKET_BAD);
    return fiber_now() < until_ns ? 0 : -ETIME;
}
