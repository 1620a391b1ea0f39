/* Allocations that fail, and the count of those that are held. */
#include "tests/faults/faults.h"

#include "base/memory.h"
#include "http/h1/h1.h"
#include "http/h2/h2.h"
#include "net/dns/channel.h"
#include "net/dns/dns.h"
#include "sched/internal.h"
#include "server/cache/heap.h"

#include <fcntl.h>
#include <openssl/crypto.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

/* Work that sets things up checks for free resources first, and then takes its memory for granted.
 */
static bool is_setting_up(void)
{
    static const char *const serving[] = {"connection", "accept",    "HTTP/2 connection",
                                          "cache fill", "datagrams", "renewals",
                                          "client"};
    if (!worker_self())
        return !is_in_job_for_client();
    if (!fiber_current())
        return false;
    for (size_t i = 0; i < COUNT_OF(serving); i++)
        if (is_in_strand(serving[i]))
            return false;
    return !scope_called("health checks") && !scope_called("lookup");
}

static bool runs_short(int error)
{
    bool strikes = is_setting_up() ? error != ENOMEM && plan_strikes(FAULT_SETUP)
                                   : plan_strikes(FAULT_SHORTAGE);
    if (strikes)
        errno = error;
    return strikes;
}

WRAP(int, dns_lookup, const struct dns_config *config, const char *name, enum dns_history history,
     struct dns_answer *answer)
{
    SCOPE(lookup, SCOPE_SUPERVISE, NEVER);
    return REAL(dns_lookup)(config, name, history, answer);
}

WRAP(int, dns_channel_open, ares_channel *channel, const struct dns_config *config)
{
    return runs_short(ENOMEM) ? ARES_ENOMEM : REAL(dns_channel_open)(channel, config);
}

WRAP(void *, malloc, size_t size)
{
    return runs_short(ENOMEM) ? NULL : REAL(malloc)(size);
}

WRAP(void *, calloc, size_t count, size_t size)
{
    return runs_short(ENOMEM) ? NULL : REAL(calloc)(count, size);
}

WRAP(void *, realloc, void *memory, size_t size)
{
    return runs_short(ENOMEM) ? NULL : REAL(realloc)(memory, size);
}

WRAP(void *, aligned_alloc, size_t alignment, size_t size)
{
    return runs_short(ENOMEM) ? NULL : REAL(aligned_alloc)(alignment, size);
}

/* As when the cache is full, and readers hold all that could be evicted. */
WRAP(void *, cache_heap_allocate, struct cache_heap *heap, size_t least, size_t *size)
{
    return runs_short(ENOMEM) ? NULL : REAL(cache_heap_allocate)(heap, least, size);
}

WRAP(int, socket, int domain, int type, int protocol)
{
    return runs_short(EMFILE) ? -1 : REAL(socket)(domain, type, protocol);
}

WRAP(int, pipe2, int ends[2], int flags)
{
    return runs_short(EMFILE) ? -1 : REAL(pipe2)(ends, flags);
}

WRAP(int, eventfd, unsigned count, int flags)
{
    return runs_short(EMFILE) ? -1 : REAL(eventfd)(count, flags);
}

WRAP(FILE *, fopen, const char *path, const char *mode)
{
    return runs_short(EMFILE) ? NULL : REAL(fopen)(path, mode);
}

WRAP(int, open, const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    mode_t mode = flags & O_CREAT ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    return runs_short(EMFILE) ? -1 : REAL(open)(path, flags, mode);
}

WRAP(int, pthread_create, pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
     void *argument)
{
    return runs_short(EAGAIN) ? EAGAIN : REAL(pthread_create)(thread, attributes, run, argument);
}

static bool generates_load;

__attribute__((constructor)) static void note_command(int count, char **words)
{
    generates_load = count > 1 && strcmp(words[1], "load") == 0;
}

/* The load generator may end, rather than report figures that it could not keep. */
WRAP(void *, must, void *allocation)
{
    if (plan_is_armed() && !is_setting_up() && !generates_load)
        plan_abort("a request has called must(), and so could end the process");
    return REAL(must)(allocation);
}

WRAP(struct fiber *, fiber_create, struct strand *strand, int (*run)(void *), void *argument)
{
    struct fiber *fiber = runs_short(ENOMEM) ? NULL : REAL(fiber_create)(strand, run, argument);
    counter_add(COUNTER_FIBERS, fiber != NULL);
    return fiber;
}

WRAP(void, fiber_recycle, struct worker *worker, struct fiber *fiber)
{
    counter_add(COUNTER_FIBERS, -1);
    REAL(fiber_recycle)(worker, fiber);
}

/* Buffers. Their functions call each other unseen, so each is counted by the pointers it leaves. */

static void count_buffer(const struct buffer *before, const struct buffer *after)
{
    counter_add(COUNTER_BUFFERS, (after != NULL) - (before != NULL));
}

WRAP(struct buffer *, buffer_take, size_t capacity)
{
    struct buffer *buffer = runs_short(ENOMEM) ? NULL : REAL(buffer_take)(capacity);
    count_buffer(NULL, buffer);
    return buffer;
}

WRAP(void, buffer_give, struct buffer **buffer)
{
    count_buffer(*buffer, NULL);
    REAL(buffer_give)(buffer);
}

WRAP(char *, buffer_grow, struct buffer **buffer, size_t size)
{
    count_buffer(*buffer, NULL);
    char *room = runs_short(ENOMEM) ? NULL : REAL(buffer_grow)(buffer, size);
    count_buffer(NULL, *buffer);
    return room;
}

WRAP(int, buffer_append, struct buffer **buffer, struct slice bytes)
{
    count_buffer(*buffer, NULL);
    int result = runs_short(ENOMEM) ? -ENOMEM : REAL(buffer_append)(buffer, bytes);
    count_buffer(NULL, *buffer);
    return result;
}

WRAP(int, buffer_move, struct buffer **into, struct buffer **from)
{
    count_buffer(*into, NULL);
    count_buffer(*from, NULL);
    int result = REAL(buffer_move)(into, from);
    count_buffer(NULL, *into);
    count_buffer(NULL, *from);
    return result;
}

/* Arenas are left no room, so that each of their allocations is a malloc. */

static void *crowd(struct arena *arena, void *allocation)
{
    if (plan_is_armed())
        arena->room = 0;
    return allocation;
}

WRAP(void, h1_init, struct h1 *h1, enum h1_role role, struct stream *stream, struct arena *arena)
{
    REAL(h1_init)(h1, role, stream, crowd(arena, arena));
}

WRAP(void, h2_stream_init, struct h2_stream *stream, struct h2_session *session,
     struct arena *arena)
{
    REAL(h2_stream_init)(stream, session, crowd(arena, arena));
}

WRAP(void *, arena_allocate_block, struct arena *arena, size_t size)
{
    return crowd(arena, REAL(arena_allocate_block)(arena, size));
}

WRAP(void *, arena_array, struct arena *arena, size_t count, size_t size)
{
    return crowd(arena, REAL(arena_array)(arena, count, size));
}

WRAP(char *, arena_string, struct arena *arena, struct slice slice)
{
    return crowd(arena, REAL(arena_string)(arena, slice));
}

WRAP(struct slice, arena_join, struct arena *arena, const struct slice *parts, size_t count)
{
    struct slice joined = REAL(arena_join)(arena, parts, count);
    crowd(arena, NULL);
    return joined;
}

/* nghttp2 allocates through weft's own code. OpenSSL does not. */

static void *resize_for_openssl(void *memory, size_t size, const char *file, int line)
{
    (void)file, (void)line;
    return size > 0 && plan_strikes(FAULT_OPENSSL) ? NULL : REAL(realloc)(memory, size);
}

static void *allocate_for_openssl(size_t size, const char *file, int line)
{
    return resize_for_openssl(NULL, size, file, line);
}

__attribute__((constructor)) static void allocate_for_openssl_from_now_on(void)
{
    if (!CRYPTO_set_mem_functions(allocate_for_openssl, resize_for_openssl, NULL))
        plan_abort("OpenSSL has already allocated");
}
