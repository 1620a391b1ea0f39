#include "sched/buffer.h"

#include "base/error.h"
#include "sched/internal.h"

#include <stdlib.h>

static struct freelist *freelist_for(size_t capacity)
{
#ifdef __SANITIZE_ADDRESS__
    /* A free list would hide a use after buffer_give from the sanitizer. */
    capacity = SIZE_MAX;
#endif
    if (capacity > BUFFER_LARGE)
        return NULL;
    struct worker *worker = worker_self();
    return capacity > BUFFER_SMALL ? &worker->large_buffers : &worker->small_buffers;
}

struct buffer *buffer_take(size_t capacity)
{
    if (capacity > INT32_MAX)
        return NULL;
    capacity = capacity <= BUFFER_SMALL ? BUFFER_SMALL : MAX(capacity, BUFFER_LARGE);
    struct freelist *freelist = freelist_for(capacity);
    struct buffer *buffer = freelist ? (struct buffer *)freelist_take(freelist) : NULL;
    if (!buffer)
        buffer = malloc(sizeof *buffer + capacity);
    if (buffer)
        *buffer = (struct buffer){.capacity = (uint32_t)capacity};
    return buffer;
}

void buffer_give(struct buffer **buffer)
{
    if (!*buffer)
        return;
    struct freelist *freelist = freelist_for((*buffer)->capacity);
    if (freelist)
        freelist_put(freelist, &(*buffer)->spare);
    else
        free(*buffer);
    *buffer = NULL;
}

void buffer_destroy(struct spare *spare)
{
    free(CONTAINER_OF(spare, struct buffer, spare));
}

char *buffer_grow(struct buffer **buffer, size_t size)
{
    struct slice held = buffer_slice(*buffer);
    size_t needed = held.size + size;
    struct buffer *grown = buffer_take(needed > BUFFER_LARGE ? needed + held.size : needed);
    if (!grown)
        return NULL;
    char *end = slice_put(grown->data, held);
    grown->end = (uint32_t)held.size;
    buffer_give(buffer);
    *buffer = grown;
    return end;
}

int buffer_append(struct buffer **buffer, struct slice bytes)
{
    char *room = buffer_reserve(buffer, bytes.size);
    if (!room)
        return -ENOMEM;
    slice_put(room, bytes);
    (*buffer)->end += (uint32_t)bytes.size;
    return 0;
}

int buffer_move(struct buffer **into, struct buffer **from)
{
    if (buffer_size(*into) == 0) {
        buffer_give(into);
        *into = *from;
        *from = NULL;
        return 0;
    }
    TRY(buffer_append(into, buffer_slice(*from)));
    buffer_give(from);
    return 0;
}
