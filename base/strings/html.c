#include "base/strings/html.h"

#include <errno.h>

static bool is_markup(char byte)
{
    return byte == '<' || byte == '>' || byte == '&' || byte == '"' || byte == '\'';
}

int html_escape(struct slice *value, struct arena *arena)
{
    size_t size = 0;
    for (size_t i = 0; i < value->size; i++)
        size += is_markup(value->data[i]) ? strlen("&#x3C;") : 1;
    if (size == value->size)
        return 0;
    char *escaped = arena_allocate(arena, size), *end = escaped;
    if (!escaped)
        return -ENOMEM;
    for (size_t i = 0; i < value->size; i++) {
        char byte = value->data[i];
        if (is_markup(byte)) {
            end = ascii_put_hex(slice_put(end, SLICE("&#x")), (unsigned char)byte);
            *end++ = ';';
        } else {
            *end++ = byte;
        }
    }
    *value = (struct slice){escaped, size};
    return 0;
}
