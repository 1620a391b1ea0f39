/* The memory that the store's entries live in: a segregated-fit allocator with boundary tags, over
 * segments whose sum never passes a capacity. Any thread may call it.
 *
 * malloc cannot give that bound. It keeps a heap for each thread and a page for each size, so what
 * an eviction frees is of no use to another worker, or to a response of another size. */
#pragma once

#include "base/list.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>

enum {
    CACHE_HEAP_SEGMENT = 256 * 1024,
    CACHE_HEAP_LARGEST = CACHE_HEAP_SEGMENT - 128, /* allocation */
    CACHE_HEAP_BINS = 128,
};

struct cache_heap {
    pthread_mutex_t lock;
    _Atomic uint64_t capacity;
    _Atomic uint64_t used; /* with headers and rounding */
    uint64_t mapped;       /* without retired segments */
    struct list segments;  /* likewise; the newest first */
    uint64_t filled_bins[CACHE_HEAP_BINS / 64];
    struct list bins[CACHE_HEAP_BINS];
};

void cache_heap_init(struct cache_heap *heap, uint64_t capacity);

/* Everything must have been freed. */
void cache_heap_destroy(struct cache_heap *heap);

/* Gives `*size` bytes, aligned to 16. Failing that it gives fewer, but at least `least`, and lowers
 * `*size`. Failing that it gives NULL. */
void *cache_heap_allocate(struct cache_heap *heap, size_t least, size_t *size);

/* Frees all but the first `size` bytes. */
void cache_heap_shrink(struct cache_heap *heap, void *memory, size_t size);
void cache_heap_free(struct cache_heap *heap, void *memory);

/* After `capacity` was lowered, call this until it gives false. It retires one segment, which
 * serves no more allocations and goes back to the kernel once it is empty. */
bool cache_heap_retire(struct cache_heap *heap);
bool cache_heap_is_retired(const void *memory);
