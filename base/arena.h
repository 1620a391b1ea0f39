/* Memory that is released all at once. Zeroes are an empty arena. A request's arena starts on
 * storage from its fiber's stack, so that a usual request never calls malloc. */
#pragma once

#include "base/slice.h"

struct arena {
    char *next;
    size_t room;
    struct arena_block *blocks;
};

enum { ARENA_ALIGNMENT = 8 };

/* Declares an arena with `size` bytes of stack, released at the end of the block. */
#define ARENA(name, size)                                \
    _Alignas(ARENA_ALIGNMENT) char name##_storage[size]; \
    AT_EXIT(arena_release) struct arena name = {.next = name##_storage, .room = (size)}

void *arena_allocate_block(struct arena *arena, size_t size);

/* Not zeroed. NULL when memory is out. */
MUST_CHECK static inline void *arena_allocate(struct arena *arena, size_t size)
{
    size_t padded = (size + ARENA_ALIGNMENT - 1) & -(size_t)ARENA_ALIGNMENT;
    if (UNLIKELY(size >= arena->room || padded > arena->room))
        return arena_allocate_block(arena, size);
    void *memory = arena->next;
    arena->next += padded;
    arena->room -= padded;
    return memory;
}

/* A zeroed array. NULL when memory is out. */
MUST_CHECK void *arena_array(struct arena *arena, size_t count, size_t size);

/* A copy that ends in a NUL. NULL when memory is out. */
MUST_CHECK char *arena_string(struct arena *arena, struct slice slice);

/* The parts end to end. Its data is NULL when memory is out. */
MUST_CHECK struct slice arena_join(struct arena *arena, const struct slice *parts, size_t count);

#define ARENA_JOIN(arena, ...) \
    arena_join(arena, (struct slice[]){__VA_ARGS__}, COUNT_OF(((struct slice[]){__VA_ARGS__})))

/* Leaves the arena empty, and fit for use. */
void arena_release(struct arena *arena);
