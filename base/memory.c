#include "base/memory.h"

#include "base/clock.h"
#include "base/log.h"

#include <string.h>
#include <unistd.h>

void *must(void *allocation)
{
    if (!allocation) {
        /* A line that is queued needs memory, and one that is written at once does not. */
        log_flush(SECOND);
        if (log_keeps_up())
            log_end_run();
        log_error("out of memory");
        _exit(1);
    }
    return allocation;
}

void *memory_exclusive(size_t size)
{
    size = (size + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
    void *memory = aligned_alloc(CACHE_LINE, size);
    return memory ? memset(memory, 0, size) : NULL;
}
