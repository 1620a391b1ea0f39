#include "sched/signals.h"

#include "sched/io.h"

#include <poll.h>
#include <pthread.h>
#include <sys/signalfd.h>
#include <unistd.h>

static sigset_t set_of(const int *numbers)
{
    sigset_t set;
    sigemptyset(&set);
    for (; *numbers; numbers++)
        sigaddset(&set, *numbers);
    return set;
}

void signals_block(const int *numbers)
{
    sigset_t set = set_of(numbers);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
}

int signals_open(struct signals *signals, const int *numbers)
{
    sigset_t set = set_of(numbers);
    signals_block(numbers);
    signals->fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
    return signals->fd < 0 ? last_error() : 0;
}

void signals_close(struct signals *signals)
{
    close(signals->fd);
}

int signals_wait(struct signals *signals, uint64_t until_ns)
{
    struct signalfd_siginfo info;
    while (read(signals->fd, &info, sizeof info) != sizeof info)
        TRY(io_poll(signals->fd, POLLIN, until_ns));
    return (int)info.ssi_signo;
}
