#include "base/memory.h"

#include "base/log.h"

#include <string.h>
#include <unistd.h>

void *must(void *allocation)
{
    if (!allocation) {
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
