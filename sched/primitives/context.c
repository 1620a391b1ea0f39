#include "sched/primitives/context.h"

#include "base/macros.h"
#include "base/thread.h"

#include <pthread.h>
#include <stdbool.h>
#include <sys/mman.h>

#ifdef __has_feature
#if __has_feature(address_sanitizer) && !defined(__SANITIZE_ADDRESS__)
#define __SANITIZE_ADDRESS__ 1
#endif
#if __has_feature(thread_sanitizer) && !defined(__SANITIZE_THREAD__)
#define __SANITIZE_THREAD__ 1
#endif
#endif

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif
#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#endif

#ifndef MADV_GUARD_INSTALL
#define MADV_GUARD_INSTALL 102
#endif

/* Only the pages that a fiber touches take memory. The guard is a whole page on every platform. */
enum { STACK_SIZE = 256 << 10, GUARD_SIZE = 64 << 10, COLOURS = 32 };

/* Boost.Context's two assembly routines. Its own header for them is C++. */
struct transfer {
    void *resume_point;
    void *data;
};
struct transfer jump_fcontext(void *to, void *data);
void *make_fcontext(void *top, size_t size, void (*entry)(struct transfer));

struct handover {
    struct context *from, *to;
};

/* The second half of every switch, on the new stack. */
static struct context *arrive(struct transfer transfer)
{
    struct handover *handover = transfer.data;
#ifdef __SANITIZE_ADDRESS__
    __sanitizer_finish_switch_fiber(handover->to->sanitizer_state, NULL, NULL);
#endif
    handover->from->resume_point = transfer.resume_point;
    return handover->to;
}

static void start(struct transfer transfer)
{
    struct context *self = arrive(transfer);
    self->entry(self);
}

void context_switch(struct context *from, struct context *to)
{
    struct handover handover = {from, to};
    void *resume_point = to->resume_point;
#ifdef __SANITIZE_ADDRESS__
    __sanitizer_start_switch_fiber(&from->sanitizer_state, to->stack, to->stack_size);
#endif
#ifdef __SANITIZE_THREAD__
    __tsan_switch_to_fiber(to->sanitizer_state, 0);
#endif
    arrive(jump_fcontext(resume_point, &handover));
}

void context_prefetch(const struct context *context)
{
    enum { PREFETCHED_SIZE = 4096 };
    const char *start = context->resume_point;
    size_t size = MIN((size_t)(context->stack + context->stack_size - start), PREFETCHED_SIZE);
    for (size_t offset = 0; offset < size; offset += CACHE_LINE)
        __builtin_prefetch(start + offset, 1, 2);
}

void context_adopt_thread(struct context *context)
{
    *context = (struct context){0};
#ifdef __SANITIZE_ADDRESS__
    pthread_attr_t attributes;
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstack(&attributes, (void **)&context->stack, &context->stack_size);
    pthread_attr_destroy(&attributes);
#endif
#ifdef __SANITIZE_THREAD__
    context->sanitizer_state = __tsan_get_current_fiber();
#endif
}

/* Before Linux 6.13 a guard needs mprotect, and so two of the process's 65,530 mappings. It needs
 * that under qemu-user too, which reports success for any advice, and ignores it. */
static bool install_guard(char *guard)
{
    enum { NO_SUCH_ADVICE = -1 };
    if (madvise(guard, GUARD_SIZE, MADV_GUARD_INSTALL) == 0 &&
        madvise(guard, GUARD_SIZE, NO_SUCH_ADVICE) < 0)
        return true;
    return mprotect(guard, GUARD_SIZE, PROT_NONE) == 0;
}

static char *map_stack(void)
{
    char *guard = mmap(NULL, GUARD_SIZE + STACK_SIZE, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (guard == MAP_FAILED)
        return NULL;
    if (!install_guard(guard)) {
        munmap(guard, GUARD_SIZE + STACK_SIZE);
        return NULL;
    }
    return guard + GUARD_SIZE;
}

struct context *context_create(size_t size, void (*entry)(struct context *self))
{
    char *stack = map_stack();
    if (!stack)
        return NULL;
    /* Tops at the same offset in their pages would all compete for the same cache sets. */
    size_t lines = size / CACHE_LINE + 1 + random_below(thread_random(), COLOURS);
    size_t usable = STACK_SIZE - lines * CACHE_LINE;

    struct context *context = (struct context *)(stack + usable);
    *context = (struct context){
        .resume_point = make_fcontext(context, usable, start),
        .entry = entry,
        .stack = stack,
        .stack_size = STACK_SIZE,
    };
#ifdef __SANITIZE_THREAD__
    context->sanitizer_state = __tsan_create_fiber(0);
#endif
    return context;
}

void context_destroy(struct context *context)
{
#ifdef __SANITIZE_ADDRESS__
    __asan_unpoison_memory_region(context->stack, context->stack_size);
#endif
#ifdef __SANITIZE_THREAD__
    __tsan_destroy_fiber(context->sanitizer_state);
#endif
    munmap(context->stack - GUARD_SIZE, GUARD_SIZE + STACK_SIZE);
}
