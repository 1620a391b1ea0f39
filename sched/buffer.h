/* I/O buffers, from the calling worker's free list. A buffer has one owner, and may be given back
 * on another worker. NULL stands for an empty buffer, so that whatever is idle holds no memory. */
#pragma once

#include "base/slice.h"
#include "sched/primitives/freelist.h"

/* A small buffer holds a TLS record with its framing. */
enum { BUFFER_SMALL = (16 << 10) + 512, BUFFER_LARGE = (128 << 10) + 512 };

struct buffer {
    struct spare spare;
    uint32_t capacity;
    uint32_t start, end; /* of the bytes that it holds */
    _Alignas(16) char data[];
};

/* An empty buffer with at least that capacity, or NULL when memory is out. */
MUST_CHECK struct buffer *buffer_take(size_t capacity);

/* Gives back `*buffer`, if any, and clears the pointer. */
void buffer_give(struct buffer **buffer);

/* Frees a buffer for good. */
void buffer_destroy(struct spare *spare);

static inline size_t buffer_size(const struct buffer *buffer)
{
    return buffer ? buffer->end - buffer->start : 0;
}

static inline struct slice buffer_slice(const struct buffer *buffer)
{
    return buffer ? (struct slice){buffer->data + buffer->start, buffer->end - buffer->start}
                  : (struct slice){0};
}

MUST_CHECK char *buffer_grow(struct buffer **buffer, size_t size);

/* Room for `size` more bytes, which the caller fills and adds to `end`. This may move the bytes and
 * replace `*buffer`. NULL when memory is out. */
MUST_CHECK static inline char *buffer_reserve(struct buffer **buffer, size_t size)
{
    if (*buffer && (*buffer)->capacity - (*buffer)->end >= size)
        return (*buffer)->data + (*buffer)->end;
    return buffer_grow(buffer, size);
}

/* Returns 0 or -ENOMEM. */
MUST_CHECK int buffer_append(struct buffer **buffer, struct slice bytes);

/* Puts the bytes of `*from` after those of `*into`, without a copy if there are none, and gives
 * `*from` back. Returns 0 or -ENOMEM. */
MUST_CHECK int buffer_move(struct buffer **into, struct buffer **from);
