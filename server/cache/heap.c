#include "server/cache/heap.h"

#include <sys/mman.h>

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, size) ((void)(start), (void)(size))
#define ASAN_UNPOISON_MEMORY_REGION(start, size) ((void)(start), (void)(size))
#endif

enum { ALIGNMENT = 16, PAGE = 4096, BIN_BITS = 3, SMALLEST_BITS = 5 };

/* Its chunks follow it. */
struct segment {
    _Alignas(ALIGNMENT) struct link link;
    uint32_t size;
    atomic_bool is_retired;
};

/* Free chunks are never neighbours. */
struct chunk {
    struct segment *segment;
    uint32_t size;               /* with this header */
    uint32_t previous_size : 31; /* 0 for a segment's first */
    uint32_t is_free : 1;
    struct link in_bin; /* the allocation begins here */
};

enum { HEADER = offsetof(struct chunk, in_bin) };

static struct chunk *chunk_of(const void *memory)
{
    return CONTAINER_OF(memory, struct chunk, in_bin);
}

static struct chunk *chunk_at(void *start, ptrdiff_t offset)
{
    return (struct chunk *)((char *)start + offset);
}

static struct chunk *chunk_after(struct chunk *chunk)
{
    struct chunk *next = chunk_at(chunk, chunk->size);
    return next == chunk_at(chunk->segment, chunk->segment->size) ? NULL : next;
}

static size_t chunk_size_for(size_t size)
{
    return MAX((size + HEADER + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT, sizeof(struct chunk));
}

/* Each power of two has eight bins. */
static unsigned bin_of(size_t size)
{
    unsigned bits = 63 - (unsigned)__builtin_clzll(size);
    unsigned step = (size >> (bits - BIN_BITS)) & ((1 << BIN_BITS) - 1);
    return (bits - SMALLEST_BITS) << BIN_BITS | step;
}

static void bin_add(struct cache_heap *heap, struct chunk *chunk)
{
    unsigned bin = bin_of(chunk->size);
    list_push(&heap->bins[bin], &chunk->in_bin);
    heap->filled_bins[bin / 64] |= UINT64_C(1) << bin % 64;
}

static void bin_remove(struct cache_heap *heap, struct chunk *chunk)
{
    unsigned bin = bin_of(chunk->size);
    link_remove(&chunk->in_bin);
    if (list_is_empty(&heap->bins[bin]))
        heap->filled_bins[bin / 64] &= ~(UINT64_C(1) << bin % 64);
}

static struct chunk *find_fitting(struct cache_heap *heap, size_t size)
{
    unsigned bin = bin_of(size);
    struct link *first = heap->bins[bin].first;
    if (first && chunk_of(first)->size >= size)
        return chunk_of(first);
    for (bin++; bin < CACHE_HEAP_BINS; bin = (bin / 64 + 1) * 64) {
        uint64_t filled = heap->filled_bins[bin / 64] >> bin % 64;
        if (filled)
            return chunk_of(heap->bins[bin + (unsigned)__builtin_ctzll(filled)].first);
    }
    return NULL;
}

static struct chunk *find_largest(struct cache_heap *heap)
{
    for (unsigned word = COUNT_OF(heap->filled_bins); word-- > 0;) {
        uint64_t filled = heap->filled_bins[word];
        if (filled)
            return chunk_of(heap->bins[word * 64 + 63 - (unsigned)__builtin_clzll(filled)].first);
    }
    return NULL;
}

static void unmap(struct segment *segment)
{
    ASAN_UNPOISON_MEMORY_REGION(segment, segment->size);
    munmap(segment, segment->size);
}

/* Joins the chunk with its free neighbours. */
static void make_free(struct cache_heap *heap, struct chunk *chunk)
{
    struct chunk *next = chunk_after(chunk);
    struct chunk *previous = chunk_at(chunk, -(ptrdiff_t)chunk->previous_size);
    if (next && next->is_free) {
        bin_remove(heap, next);
        chunk->size += next->size;
    }
    if (previous != chunk && previous->is_free) {
        bin_remove(heap, previous);
        previous->size += chunk->size;
        chunk = previous;
    }
    chunk->is_free = true;
    chunk->in_bin = (struct link){0};
    next = chunk_after(chunk);
    if (next)
        next->previous_size = chunk->size;

    if (!chunk->segment->is_retired)
        bin_add(heap, chunk);
    else if (!next && !chunk->previous_size)
        unmap(chunk->segment);
}

static bool grow(struct cache_heap *heap)
{
    uint64_t capacity = heap->capacity;
    if (capacity < heap->mapped + PAGE)
        return false;
    uint32_t size = (uint32_t)MIN((capacity - heap->mapped) / PAGE * PAGE, CACHE_HEAP_SEGMENT);
    struct segment *segment =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (segment == MAP_FAILED)
        return false;
    segment->size = size;
    list_push(&heap->segments, &segment->link);
    heap->mapped += size;

    struct chunk *chunk = chunk_at(segment, sizeof *segment);
    *chunk = (struct chunk){.segment = segment, .size = size - (uint32_t)sizeof *segment};
    ASAN_POISON_MEMORY_REGION(chunk + 1, chunk->size - sizeof *chunk);
    make_free(heap, chunk);
    return true;
}

/* Frees what a chunk in use has beyond `size`, if that makes a chunk. */
static void split(struct cache_heap *heap, struct chunk *chunk, size_t size)
{
    if (chunk->size < size + sizeof *chunk)
        return;
    struct chunk *rest = chunk_at(chunk, (ptrdiff_t)size);
    ASAN_UNPOISON_MEMORY_REGION(rest, sizeof *rest);
    *rest = (struct chunk){.segment = chunk->segment,
                           .size = chunk->size - (uint32_t)size,
                           .previous_size = (uint32_t)size};
    chunk->size = (uint32_t)size;
    make_free(heap, rest);
}

void cache_heap_init(struct cache_heap *heap, uint64_t capacity)
{
    *heap =
        (struct cache_heap){.lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP, .capacity = capacity};
}

void cache_heap_destroy(struct cache_heap *heap)
{
    for (struct link *link; (link = list_pop(&heap->segments));)
        unmap(CONTAINER_OF(link, struct segment, link));
}

void *cache_heap_allocate(struct cache_heap *heap, size_t least, size_t *size)
{
    size_t wanted = chunk_size_for(*size);
    pthread_mutex_lock(&heap->lock);
    struct chunk *chunk = find_fitting(heap, wanted);
    if (!chunk && grow(heap))
        chunk = find_fitting(heap, wanted);
    if (!chunk)
        chunk = find_largest(heap);
    bool fits = chunk && chunk->size >= chunk_size_for(least);
    if (fits) {
        bin_remove(heap, chunk);
        chunk->is_free = false;
        split(heap, chunk, wanted);
        heap->used += chunk->size;
        *size = MIN(*size, (size_t)chunk->size - HEADER);
        ASAN_UNPOISON_MEMORY_REGION(&chunk->in_bin, *size);
    }
    pthread_mutex_unlock(&heap->lock);
    return fits ? &chunk->in_bin : NULL;
}

void cache_heap_shrink(struct cache_heap *heap, void *memory, size_t size)
{
    struct chunk *chunk = chunk_of(memory);
    pthread_mutex_lock(&heap->lock);
    uint32_t before = chunk->size;
    split(heap, chunk, chunk_size_for(size));
    heap->used -= before - chunk->size;
    pthread_mutex_unlock(&heap->lock);
}

void cache_heap_free(struct cache_heap *heap, void *memory)
{
    struct chunk *chunk = chunk_of(memory);
    pthread_mutex_lock(&heap->lock);
    heap->used -= chunk->size;
    ASAN_UNPOISON_MEMORY_REGION(chunk, sizeof *chunk);
    ASAN_POISON_MEMORY_REGION(chunk + 1, chunk->size - sizeof *chunk);
    make_free(heap, chunk);
    pthread_mutex_unlock(&heap->lock);
}

static void retire(struct cache_heap *heap, struct segment *segment)
{
    heap->mapped -= segment->size;
    segment->is_retired = true;
    struct chunk *first = chunk_at(segment, sizeof *segment);
    for (struct chunk *chunk = first; chunk; chunk = chunk_after(chunk))
        if (chunk->is_free)
            bin_remove(heap, chunk);
    if (first->is_free && !chunk_after(first))
        unmap(segment);
}

bool cache_heap_retire(struct cache_heap *heap)
{
    pthread_mutex_lock(&heap->lock);
    bool is_over = heap->mapped > heap->capacity;
    if (is_over)
        retire(heap, CONTAINER_OF(list_pop(&heap->segments), struct segment, link));
    pthread_mutex_unlock(&heap->lock);
    return is_over;
}

bool cache_heap_is_retired(const void *memory)
{
    return chunk_of(memory)->segment->is_retired;
}
