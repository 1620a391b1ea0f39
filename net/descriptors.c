#include "net/descriptors.h"

#include "base/macros.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

static rlim_t reserve_of(rlim_t limit, enum descriptor_use use)
{
    return use == DESCRIPTOR_TO_ACCEPT ? MIN(limit / 8, (rlim_t)512) : MIN(limit / 16, (rlim_t)8);
}

bool descriptor_is_for(int fd, enum descriptor_use use)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) < 0 ||
           (rlim_t)fd + reserve_of(limit.rlim_cur, use) < limit.rlim_cur;
}

bool descriptors_remain_for(int open_fd, enum descriptor_use use)
{
    int lowest_free = fcntl(open_fd, F_DUPFD_CLOEXEC, 0);
    if (lowest_free < 0)
        return false;
    close(lowest_free);
    return descriptor_is_for(lowest_free, use);
}
