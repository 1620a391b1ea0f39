/* A string that grows, for reports and pages. Zeroes are an empty one. If memory runs out, `failed`
 * is set and later additions are dropped, so that one check at the end is enough. */
#pragma once

#include "base/slice.h"

struct text {
    char *data; /* ends in a NUL once anything was added */
    size_t size, capacity;
    bool failed;
};

/* Declares a text that is released at the end of the block. */
#define TEXT(name) AT_EXIT(text_release) struct text name = {0}

void text_add(struct text *text, struct slice slice);
PRINTF_LIKE(2) void text_format(struct text *text, const char *format, ...);
void text_release(struct text *text);

/* For `size` more bytes and a NUL, which the caller then writes itself. */
MUST_CHECK bool text_make_room(struct text *text, size_t size);

static inline struct slice text_slice(const struct text *text)
{
    return (struct slice){text->data, text->size};
}
