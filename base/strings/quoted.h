/* Lists in headers, whose items may hold quoted strings. */
#pragma once

#include "base/slice.h"

/* As slice_split, but a separator within quotes is none. The part is trimmed. */
static inline struct slice split_unquoted(struct slice *rest, char separator)
{
    size_t size = 0;
    for (bool quoted = false; size < rest->size && (quoted || rest->data[size] != separator);) {
        quoted ^= rest->data[size] == '"';
        size += quoted && rest->data[size] == '\\' && size + 1 < rest->size ? 2 : 1;
    }
    struct slice first = slice_first(*rest, size);
    *rest = slice_after(*rest, MIN(size + 1, rest->size));
    return slice_trim(first);
}
