/* Puts requests back in the order of their starts. A server writes a line when the request ends, so
 * a log is in that order only roughly. Zeroes are an empty window. */
#pragma once

#include "load/replay/request.h"

enum { WINDOW_REQUESTS = 100000, WINDOW_BYTES = 32 << 20 };

struct window_entry {
    uint64_t start_ns;
    uint64_t serial : 63; /* settles ties */
    uint64_t has_only_seconds : 1;
    struct logged_request *request;
};

struct window {
    struct window_entry *heap;
    size_t heap_count, bytes;
    struct window_entry *second; /* those that share the second at hand, out of the heap */
    size_t second_count, second_taken;
};

/* Frees the requests that it still has. */
void window_release(struct window *window);

static inline size_t window_count(const struct window *window)
{
    return window->heap_count + window->second_count - window->second_taken;
}

static inline bool window_is_full(const struct window *window)
{
    return window_count(window) == WINDOW_REQUESTS || window->bytes >= WINDOW_BYTES;
}

/* It must not be full. It takes the request over. */
void window_add(struct window *window, struct window_entry entry);

/* The earliest; it must not be empty. Starts that are known only to the second come spread evenly
 * over that second. */
struct window_entry window_take(struct window *window);
