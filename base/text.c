#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

bool text_make_room(struct text *text, size_t size)
{
    if (text->failed)
        return false;
    if (text->capacity - text->size > size)
        return true;
    size_t capacity = (text->size + size) * 2 + 64;
    char *data = realloc(text->data, capacity);
    if (!data) {
        text->failed = true;
        return false;
    }
    text->data = data;
    text->capacity = capacity;
    return true;
}

void text_add(struct text *text, struct slice slice)
{
    if (text_make_room(text, slice.size)) {
        *slice_put(text->data + text->size, slice) = '\0';
        text->size += slice.size;
    }
}

void text_format(struct text *text, const char *format, ...)
{
    for (size_t needed = 0; text_make_room(text, needed);) {
        size_t room = text->capacity - text->size;
        va_list arguments;
        va_start(arguments, format);
        int size = vsnprintf(text->data + text->size, room, format, arguments);
        va_end(arguments);
        text->failed = size < 0;
        needed = (size_t)size;
        if (needed < room) {
            text->size += needed;
            return;
        }
        text->data[text->size] = '\0';
    }
}

void text_release(struct text *text)
{
    free(text->data);
    *text = (struct text){0};
}
