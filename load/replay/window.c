#include "load/replay/window.h"

#include "base/clock.h"
#include "base/memory.h"

void window_release(struct window *window)
{
    for (size_t i = 0; i < window->heap_count; i++)
        free(window->heap[i].request);
    for (size_t i = window->second_taken; i < window->second_count; i++)
        free(window->second[i].request);
    free(window->heap);
    free(window->second);
}

static bool precedes(const struct window_entry *a, const struct window_entry *b)
{
    return a->start_ns != b->start_ns ? a->start_ns < b->start_ns : a->serial < b->serial;
}

static void sift_up(struct window_entry *heap, size_t hole, struct window_entry entry)
{
    for (; hole > 0 && precedes(&entry, &heap[(hole - 1) / 2]); hole = (hole - 1) / 2)
        heap[hole] = heap[(hole - 1) / 2];
    heap[hole] = entry;
}

void window_add(struct window *window, struct window_entry entry)
{
    if (!window->heap) {
        window->heap = must(malloc(WINDOW_REQUESTS * sizeof entry));
        window->second = must(malloc(WINDOW_REQUESTS * sizeof entry));
    }
    window->bytes += logged_request_size(entry.request);
    sift_up(window->heap, window->heap_count++, entry);
}

/* The last entry is nearly always the latest, so the hole goes all the way down before that entry
 * is compared with any. */
static struct window_entry pop(struct window *window)
{
    struct window_entry *heap = window->heap, first = heap[0];
    size_t count = --window->heap_count, hole = 0;
    for (size_t child; (child = 2 * hole + 1) < count; hole = child) {
        child += child + 1 < count && precedes(&heap[child + 1], &heap[child]);
        heap[hole] = heap[child];
    }
    sift_up(heap, hole, heap[count]);
    return first;
}

static void gather_second(struct window *window)
{
    window->second_count = window->second_taken = 0;
    do
        window->second[window->second_count++] = pop(window);
    while (window->second->has_only_seconds && window->heap_count > 0 &&
           window->heap->has_only_seconds && window->heap->start_ns == window->second->start_ns);
}

struct window_entry window_take(struct window *window)
{
    if (window->second_taken == window->second_count)
        gather_second(window);
    struct window_entry entry = window->second[window->second_taken];
    entry.start_ns += SECOND * window->second_taken++ / window->second_count;
    window->bytes -= logged_request_size(entry.request);
    return entry;
}
