/* Attributes and the few macros that the whole tree shares. */
#pragma once

#include <stddef.h>

#define MUST_CHECK __attribute__((warn_unused_result))
#define PRINTF_LIKE(at) __attribute__((format(printf, at, (at) + 1)))
#define AT_EXIT(function) __attribute__((cleanup(function)))

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

enum { CACHE_LINE = 64 };
#define CACHE_ALIGNED __attribute__((aligned(CACHE_LINE)))

/* A fiber may wake on another thread, and compilers keep the address of a thread-local across
 * calls. So thread-locals are read only in functions that carry this mark and never park. */
#ifdef __clang__
#define PER_THREAD_ACCESSOR __attribute__((noinline, optnone))
#else
#define PER_THREAD_ACCESSOR __attribute__((noipa))
#endif

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

#define ARRAY_OF(type) \
    struct {           \
        type *items;   \
        size_t count;  \
    }

/* Both evaluate an argument twice. */
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

/* Returns from the calling function if `call` gives a negative error code. */
#define TRY(call)                 \
    do {                          \
        long tried_ = (call);     \
        if (UNLIKELY(tried_ < 0)) \
            return (int)tried_;   \
    } while (0)

/* For a MUST_CHECK result that cannot change what happens next. */
#define IGNORE(call) ((void)!(call))
