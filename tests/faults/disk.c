/* Jobs on the pools of threads, and a disk that fails under them. */
#include "tests/faults/io.h"

#include "sched/offload.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <sys/uio.h>
#include <unistd.h>

struct job {
    int (*run)(void *argument);
    void *argument;
    bool is_for_client;
};

static _Thread_local const struct job *current_job;

bool is_in_job_for_client(void)
{
    return current_job && current_job->is_for_client;
}

static int run_job(void *argument)
{
    current_job = argument;
    int result = current_job->run(current_job->argument);
    current_job = NULL;
    return result;
}

WRAP(int, offload, enum offload_kind kind, int (*run)(void *argument), void *argument)
{
    if (kind == OFFLOAD_CONTROL)
        return REAL(offload)(kind, run, argument);
    if (plan_strikes(FAULT_SHORTAGE))
        return -EBUSY;
    return REAL(offload)(kind, run_job, &(struct job){run, argument, is_in_strand("connection")});
}

static bool fails(int error)
{
    bool strikes = current_job && plan_strikes(FAULT_DISK);
    if (strikes)
        errno = error;
    return strikes;
}

WRAP(ssize_t, read, int fd, void *into, size_t size)
{
    size = current_job ? shorten(size, COUNTER_SHORT_READS) : size;
    return fails(EIO) ? -1 : REAL(read)(fd, into, size);
}

WRAP(ssize_t, pread, int fd, void *into, size_t size, off_t offset)
{
    return fails(EIO) ? -1 : REAL(pread)(fd, into, size, offset);
}

/* As when the pages are not in memory. */
WRAP(ssize_t, preadv2, int fd, const struct iovec *pieces, int count, off_t offset, int flags)
{
    if (!plan_makes_noise(COUNTER_SHORT_READS))
        return REAL(preadv2)(fd, pieces, count, offset, flags);
    errno = EAGAIN;
    return -1;
}

WRAP(ssize_t, sendfile, int to, int from, off_t *offset, size_t size)
{
    if (plan_strikes(FAULT_DISK)) {
        errno = EIO;
        return -1;
    }
    if (!current_job)
        maybe_reset(to);
    return REAL(sendfile)(to, from, offset, shorten(size, COUNTER_SHORT_WRITES));
}

WRAP(ssize_t, write, int fd, const void *bytes, size_t size)
{
    return fails(ENOSPC) ? -1 : REAL(write)(fd, bytes, size);
}

WRAP(ssize_t, pwrite, int fd, const void *bytes, size_t size, off_t offset)
{
    return fails(ENOSPC) ? -1
                         : REAL(pwrite)(fd, bytes, shorten(size, COUNTER_SHORT_WRITES), offset);
}

WRAP(int, fallocate, int fd, int mode, off_t offset, off_t size)
{
    return fails(EOPNOTSUPP) ? -1 : REAL(fallocate)(fd, mode, offset, size);
}

WRAP(int, mkostemp, char *pattern, int flags)
{
    return fails(ENOSPC) ? -1 : REAL(mkostemp)(pattern, flags);
}

WRAP(int, fsync, int fd)
{
    return fails(EIO) ? -1 : REAL(fsync)(fd);
}

WRAP(int, rename, const char *from, const char *to)
{
    return fails(EIO) ? -1 : REAL(rename)(from, to);
}
