#include "base/arena.h"

#include <stdlib.h>

enum { BLOCK_ROOM = 8000 };

struct arena_block {
    struct arena_block *older;
    _Alignas(ARENA_ALIGNMENT) char data[];
};

void *arena_allocate_block(struct arena *arena, size_t size)
{
    if (size > PTRDIFF_MAX / 2)
        return NULL;
    /* A large allocation gets a block to itself, so the room in the current one is not lost. */
    bool shared = size < BLOCK_ROOM / 4;
#ifdef __SANITIZE_ADDRESS__
    /* A shared block would hide an overflow from the sanitizer. */
    shared = false;
#endif
    struct arena_block *block = malloc(sizeof *block + (shared ? BLOCK_ROOM : size));
    if (!block)
        return NULL;
    block->older = arena->blocks;
    arena->blocks = block;
    if (shared) {
        size_t padded = (size + ARENA_ALIGNMENT - 1) & -(size_t)ARENA_ALIGNMENT;
        arena->next = block->data + padded;
        arena->room = BLOCK_ROOM - padded;
    }
    return block->data;
}

void *arena_array(struct arena *arena, size_t count, size_t size)
{
    if (__builtin_mul_overflow(count, size, &size))
        return NULL;
    void *memory = arena_allocate(arena, size);
    return memory ? memset(memory, 0, size) : NULL;
}

char *arena_string(struct arena *arena, struct slice slice)
{
    char *copy = arena_allocate(arena, slice.size + 1);
    if (copy)
        *slice_put(copy, slice) = '\0';
    return copy;
}

struct slice arena_join(struct arena *arena, const struct slice *parts, size_t count)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += parts[i].size;
    char *joined = arena_allocate(arena, size);
    if (!joined)
        return (struct slice){0};
    char *end = joined;
    for (size_t i = 0; i < count; i++)
        end = slice_put(end, parts[i]);
    return (struct slice){joined, size};
}

void arena_release(struct arena *arena)
{
    for (struct arena_block *block = arena->blocks, *older; block; block = older) {
        older = block->older;
        free(block);
    }
    *arena = (struct arena){0};
}
