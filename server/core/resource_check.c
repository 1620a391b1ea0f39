#include "server/core/resource_check.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

/* A thread's stack, the allocator's first segment for that thread, and as much again to work in. */
enum { HEADROOM_SIZE = 80 << 20 };

/* No page is touched. A mapping meets the same limits that make malloc fail, and cannot be served
 * from malloc's caches. */
static int check_memory(void)
{
    void *room =
        mmap(NULL, HEADROOM_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED)
        return -ENOMEM;
    munmap(room, HEADROOM_SIZE);
    return 0;
}

/* A change reads files, and may open a socket while it does. */
static int check_descriptors(void)
{
    int pair[2];
    if (pipe2(pair, O_CLOEXEC) < 0)
        return last_error();
    close(pair[0]);
    close(pair[1]);
    return 0;
}

int resource_check(void)
{
    TRY(check_memory());
    return check_descriptors();
}
