/* Guarded stacks, and the switch between them, announced to the sanitizers. */
#pragma once

#include <stddef.h>

struct context {
    void *resume_point;
    void (*entry)(struct context *self);
    char *stack;
    size_t stack_size;
    void *sanitizer_state;
};

/* Describes the calling thread's own stack. */
void context_adopt_thread(struct context *context);

/* Maps a stack, with `size` zeroed bytes at its top that begin with the context itself. The first
 * switch to it calls `entry`, which must not return. NULL when memory is out. */
struct context *context_create(size_t size, void (*entry)(struct context *self));
void context_destroy(struct context *context);

/* Starts to bring into the cache the innermost frames of a context that is not running. */
void context_prefetch(const struct context *context);

/* Returns when something switches back to `from`, perhaps on another thread. */
void context_switch(struct context *from, struct context *to);
