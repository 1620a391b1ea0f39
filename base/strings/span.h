/* strcspn, for a slice. */
#pragma once

#include "base/slice.h"

/* The size of the start of `text` that has none of the `stops`, and no NUL. */
static inline size_t span_until(struct slice text, const char *stops)
{
    size_t size = 0;
    while (size < text.size && !strchr(stops, text.data[size]))
        size++;
    return size;
}
